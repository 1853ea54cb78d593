// The options of whoami, page, login, token and sign-in.
#include "client/options/options.h"

namespace besd {

namespace {

void add_token_options(CLI::App* command, TokenRequest& token) {
  single(command, "--name", token.name, "N", "What the token is for");
  command->add_option("--days", token.days, "How long it lasts (default 90)")
      ->option_text("D")
      ->check(at_least(0));
  command->add_flag("--read-only", token.is_read_only, "It can ask and fetch, but change nothing");
}

}  // namespace

void add_identity_commands(CLI::App& app, Arguments& given) {
  add_command(app, "whoami", "Show who the service takes you for",
              [&] { return show_identity(given.global); });
  add_command(app, "page", "Print a link that signs you in to the status page, once",
              [&] { return print_page_link(given.global); });
  CLI::App* login =
      add_command(app, "login", "Fetch a token from a login node through ssh, and write a profile for it",
                  [&] { return log_in(given.global, given.login); });
  login->add_option("HOST", given.login.host, "As ssh takes it, such as ann@login.example.org")
      ->required()
      ->option_text(" ");
  add_token_options(login, given.login.token);
  single(login, "--remote-bes", given.login.remote_command, "COMMAND", "How to run bes there (default: bes)");

  CLI::App& token =
      *app.add_subcommand("token", "Manage tokens, which let scripts and other machines act as you")
           ->require_subcommand(1);
  CLI::App* create = add_command(token, "create", "Make a token, and print it", [&] {
    return create_token(given.global, given.login.token, given.with_settings);
  });
  add_token_options(create, given.login.token);
  create->add_flag("--with-settings", given.with_settings,
                   "As JSON, with the endpoint and the authority's certificate");
  add_command(token, "list", "List your tokens, or for an administrator all",
              [&] { return list_tokens(given.global); });
  add_command(token, "revoke", "Revoke tokens", [&] { return revoke_tokens(given.global, given.words); })
      ->add_option("ID", given.words, "By id, or your own by name")
      ->required()
      ->option_text(" ");

  CLI::App& sign_in =
      *app.add_subcommand("sign-in", "Manage the browsers that are signed in to the status page")
           ->require_subcommand(1);
  add_command(sign_in, "list", "List your sign-ins, or for an administrator all",
              [&] { return list_sign_ins(given.global); });
  add_command(sign_in, "revoke", "Sign browsers out",
              [&] { return revoke_sign_ins(given.global, given.words); })
      ->add_option("ID", given.words, "From the list")
      ->required()
      ->option_text(" ");
}

}  // namespace besd
