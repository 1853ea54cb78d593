// This is besd's command line. With no command besd runs the service; the commands administer the service.
#include "common/command_line.h"
#include "service/daemon/commands.h"
#include "service/daemon/state_folder.h"
#include "service/protocols/web/openapi.h"

namespace besd {

namespace {

struct DaemonArguments {
  CommandLineSettings places;
  std::string name;
  std::string account;
  std::string file;
  std::string serial;
  bool administrator = false;
  bool node = false;
  bool json = false;
  bool with_digest = false;
  bool is_dry_run = false;
  int days = 365;

  Settings settings() const { return Settings::load(places); }
  Settings with_logins() const {
    Settings loaded = settings();
    bring_logins_up_to_date(loaded);
    return loaded;
  }
};

void add_user_commands(CLI::App& app, DaemonArguments& given) {
  CLI::App* user = app.add_subcommand("user", "Manage password users")->require_subcommand(1);
  CLI::App* add =
      user->add_subcommand("add", "Add a user, or change one. The password is read from standard input");
  add->add_option("NAME", given.name)->required();
  add->add_option("--account", given.account, "The account that its jobs run as (default: NAME)")
      ->type_name("ACCOUNT");
  add->add_flag("--admin", given.administrator, "Make it an administrator");
  add->callback([&] { add_user(given.with_logins(), given.name, given.account, given.administrator); });

  CLI::App* remove = user->add_subcommand("remove", "Remove a user");
  remove->add_option("NAME", given.name)->required();
  remove->callback([&] { remove_user(given.with_logins(), given.name); });

  CLI::App* sign_out = user->add_subcommand("sign-out", "Sign everyone out of the status page");
  sign_out->callback([&] { sign_everyone_out(given.with_logins()); });

  CLI::App* list = user->add_subcommand("list", "List the users");
  list->add_flag("--json", given.json, "Print JSON instead of a table");
  list->callback([&] { list_users(given.with_logins(), given.json); });
}

void add_certificate_commands(CLI::App& app, DaemonArguments& given) {
  CLI::App* cert = app.add_subcommand("cert", "Manage the certificates of the service's own authority")
                       ->require_subcommand(1);
  CLI::App* issue = cert->add_subcommand(
      "issue", "Write PREFIX.crt and PREFIX.key, or for a hostlist PREFIX/NODE.crt and .key");
  issue
      ->add_option("SUBJECT", given.name,
                   "A name, a subject such as /O=Lab/CN=Name, or with --node a hostlist")
      ->required();
  issue->add_option("--out", given.file)->required()->type_name("PREFIX");
  CLI::Option* for_node = issue->add_flag("--node", given.node, "For the agent of the node named by the CN");
  issue->add_flag("--admin", given.administrator, "For an administrator")->excludes(for_node);
  issue->add_option("--days", given.days, "How long it is valid (default 365)")
      ->option_text("N")
      ->check(CLI::Range(1, 7300));
  issue->callback([&] {
    Role role = Role::user;
    if (given.node) role = Role::node;
    if (given.administrator) role = Role::administrator;
    issue_certificates(given.with_logins(), given.name, given.file, role, given.days);
  });

  CLI::App* revoke = cert->add_subcommand(
      "revoke", "Revoke every certificate of a subject or a hostlist, or one by its serial number");
  revoke->add_option("SUBJECT", given.name);
  revoke->add_option("--serial", given.serial, "As the list shows it. Its renewals go with it")
      ->type_name("HEX");
  revoke->callback([&] {
    if (given.name.empty() == given.serial.empty())
      throw CLI::ValidationError("give either a SUBJECT or --serial");
    if (given.serial.empty()) return revoke_certificates(given.with_logins(), given.name);
    revoke_serial(given.with_logins(), given.serial);
  });

  CLI::App* list = cert->add_subcommand("list", "List those that are not revoked, the first to expire first");
  list->add_flag("--json", given.json, "Print JSON instead of a table");
  list->callback([&] { list_certificates(given.with_logins(), given.json); });
}

void add_installation_commands(CLI::App& app, DaemonArguments& given) {
  CLI::App* check = app.add_subcommand("check", "Say whether this installation is sound");
  check->add_option("--cert", given.file, "Also say which account this certificate gets")->type_name("FILE");
  check->callback([&] {
    if (!check_installation(given.with_logins(), given.file)) throw CLI::RuntimeError(1);
  });
  CLI::App* notices = app.add_subcommand("notices", "Show the notices that would go out now");
  notices->add_flag("--dry-run", given.is_dry_run, "Send nothing; only the running service sends")
      ->required();
  notices->add_flag("--digest", given.with_digest, "Also the weekly digests, for the last seven days");
  notices->add_flag("--json", given.json, "Print JSON instead of text");
  notices->callback([&] { show_due_notices(given.settings(), given.with_digest, given.json); });
  app.add_subcommand("client-settings",
                     "Print the one file that all of the cluster's clients and agents need")
      ->callback([&] { std::cout << shared_client_settings(given.settings()); });
  app.add_subcommand("openapi", "Print the OpenAPI document of the JSON routes")->callback([] {
    std::cout << openapi_text();
  });

  CLI::App* backup = app.add_subcommand(
      "backup", "Save the store, the keys and the users in a new file, also while the service runs");
  backup->add_option("FILE", given.file)->required();
  backup->callback([&] { back_up(given.with_logins(), given.file); });
  CLI::App* put_back =
      app.add_subcommand("restore", "Put a backup in the state folder. Stop the service first");
  put_back->add_option("FILE", given.file)->required();
  put_back->callback([&] { restore(given.settings(), given.file); });
}

}  // namespace

}  // namespace besd

int main(int argc, char** argv) {
  using namespace besd;
  DaemonArguments given;
  CLI::App app(
      "Runs jobs for OGSA-BES clients, on this machine or through Slurm, and answers filtered questions "
      "about jobs and nodes.",
      "besd");
  app.fallthrough();
  app.require_subcommand(0, 1);
  app.add_option("--config", given.places.config, "Settings, in TOML")->type_name("FILE");
  app.add_option("--state", given.places.state, "The state folder (default: $XDG_STATE_HOME/besd)")
      ->type_name("DIR");
  app.add_option("--listen", given.places.listen,
                 "The address (default: 127.0.0.1:8443; port 0 picks a free one)")
      ->type_name("HOST:PORT")
      ->check([](const std::string& text) {
        Settings unused;
        return unused.set_address(text) ? "" : "it must be HOST:PORT";
      });
  app.callback([&] {
    if (app.get_subcommands().empty()) serve(given.settings());
  });
  add_user_commands(app, given);
  add_certificate_commands(app, given);
  add_installation_commands(app, given);
  return run_command_line(app, argc, argv);
}
