// This is besd's command line. With no command it runs the service; the commands administer it.
#include "common/command_line.h"
#include "service/daemon/commands.h"

int main(int argc, char** argv) {
  using namespace besd;
  CommandLineSettings given;
  std::string name;
  std::string account;
  std::string file;
  bool administrator = false;
  bool node = false;
  int days = 365;
  const auto settings = [&] { return Settings::load(given); };

  CLI::App app(
      "Runs jobs for OGSA-BES clients, on this machine or through Slurm, and answers filtered questions "
      "about jobs and nodes.",
      "besd");
  app.fallthrough();
  app.require_subcommand(0, 1);
  app.add_option("--config", given.config, "Settings, in TOML")->type_name("FILE");
  app.add_option("--state", given.state, "The state folder (default: $XDG_STATE_HOME/besd)")
      ->type_name("DIR");
  app.add_option("--listen", given.listen, "The address (default: 127.0.0.1:8443; port 0 picks a free one)")
      ->type_name("HOST:PORT")
      ->check([](const std::string& text) {
        Settings unused;
        return unused.set_address(text) ? "" : "it must be HOST:PORT";
      });
  app.callback([&] {
    if (app.get_subcommands().empty()) serve(settings());
  });

  CLI::App* user = app.add_subcommand("user", "Manage password users")->require_subcommand(1);
  CLI::App* add =
      user->add_subcommand("add", "Add a user, or change one. The password is read from standard input");
  add->add_option("NAME", name)->required();
  add->add_option("--account", account, "The account that its jobs run as (default: NAME)")
      ->type_name("ACCOUNT");
  add->add_flag("--admin", administrator, "Make it an administrator");
  add->callback([&] { add_user(settings(), name, account, administrator); });
  CLI::App* remove = user->add_subcommand("remove", "Remove a user");
  remove->add_option("NAME", name)->required();
  remove->callback([&] { remove_user(settings(), name); });

  CLI::App* cert = app.add_subcommand("cert", "Manage the certificates of the service's own authority")
                       ->require_subcommand(1);
  CLI::App* issue = cert->add_subcommand("issue", "Write PREFIX.crt and PREFIX.key");
  issue->add_option("SUBJECT", name, "A name, or a subject such as /O=Lab/CN=Name")->required();
  issue->add_option("--out", file)->required()->type_name("PREFIX");
  CLI::Option* for_node = issue->add_flag("--node", node, "For the agent of the node named by the CN");
  issue->add_flag("--admin", administrator, "For an administrator")->excludes(for_node);
  issue->add_option("--days", days, "How long it is valid (default 365)")
      ->option_text("N")
      ->check(CLI::Range(1, 7300));
  issue->callback([&] {
    Role role = Role::user;
    if (node) role = Role::node;
    if (administrator) role = Role::administrator;
    issue_certificate(settings(), name, file, role, days);
  });
  CLI::App* revoke = cert->add_subcommand("revoke", "Revoke every certificate with this subject");
  revoke->add_option("SUBJECT", name)->required();
  revoke->callback([&] { revoke_certificate(settings(), name); });

  CLI::App* check = app.add_subcommand("check", "Say whether this installation is sound");
  check->add_option("--cert", file, "Also say which account this certificate gets")->type_name("FILE");
  check->callback([&] {
    if (!check_installation(settings(), file)) throw CLI::RuntimeError(1);
  });

  CLI::App* backup = app.add_subcommand(
      "backup", "Save the store, the keys and the users in a new file, also while the service runs");
  backup->add_option("FILE", file)->required();
  backup->callback([&] { back_up(settings(), file); });
  CLI::App* put_back =
      app.add_subcommand("restore", "Put a backup in the state folder. Stop the service first");
  put_back->add_option("FILE", file)->required();
  put_back->callback([&] { restore(settings(), file); });
  app.add_subcommand("rollback", "Put the store back in the format that it had before the upgrade")
      ->callback([&] { roll_back(settings()); });
  return run_command_line(app, argc, argv);
}
