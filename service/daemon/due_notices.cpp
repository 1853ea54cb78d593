// besd notices --dry-run. Only the running service knows what running jobs use, so the command asks it.
#include <iostream>

#include "common/client/https_client.h"
#include "common/failure.h"
#include "common/json.h"
#include "service/daemon/commands.h"

namespace besd {

namespace {

Json ask_for_notices(const Settings& settings, bool with_digest) {
  const Path file = settings.state / "client.toml";
  if (!std::filesystem::exists(file))
    fail("besd has not yet been started with the state folder {}; start it, or give --config or --state",
         settings.state.string());
  const ClientSettings client = ClientSettings::read(SettingsTable::load(file));
  try {
    const std::string url = client.base_url() + "/api/v1/notices" + (with_digest ? "?digest=true" : "");
    const HttpAnswer answer = HttpsClient(client).send("GET", url, {}, "");
    if (answer.status != 200) fail("the service answered {}: {}", answer.status, shortened(answer.body, 500));
    return parse_json(answer.body);
  } catch (const Unreachable& error) {
    fail(
        "a dry run needs the service to be running, which sends nothing while notices.sendmail and "
        "notices.program are not set: {}",
        error.what());
  }
}

}  // namespace

void show_due_notices(const Settings& settings, bool with_digest, bool as_json) {
  const Json answer = ask_for_notices(settings, with_digest);
  if (as_json) {
    std::cout << with_terminal_commands_escaped(json_text(answer), "\\u{:04x}") << '\n';
    return;
  }
  for (const Json& notice : answer.at("notices")) {
    const auto text = [&](const char* field) { return notice.at(field).get<std::string>(); };
    const std::string& domain = settings.service.notices.domain;
    const std::string to =
        domain.empty() || contains(text("user"), "@") ? text("user") : text("user") + "@" + domain;
    std::cout << fmt::format("To: {}\nEvent: {}\nSubject: {}\n", printable(to), text("event"),
                             text("subject"));
    if (notice.value("overLimit", false)) std::cout << "Waits: the user has had notices.per_day\n";
    std::cout << '\n' << text("text") << '\n';
  }
  if (answer.at("notices").empty()) std::cerr << "besd: nothing would go out now\n";
  if (!settings.service.notices.is_on())
    std::cerr << "besd: nothing is sent until notices.sendmail or notices.program is set\n";
}

}  // namespace besd
