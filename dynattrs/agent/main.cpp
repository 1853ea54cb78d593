// bes-agent measures this node, and reports to besd over one connection that it keeps open.
#include <csignal>
#include <random>
#include <thread>

#include "common/accounts.h"
#include "common/command_line.h"
#include "common/failure.h"
#include "dynattrs/agent/service_link.h"
#include "dynattrs/probes/collector.h"
#include "dynattrs/probes/job_probe.h"
#include "dynattrs/report/report.h"

namespace besd {

namespace {

using Seconds = std::chrono::duration<double>;

struct AgentOptions {
  std::string config;
  std::string name = short_host_name();
  std::string root = "/";
  double interval = 0;
  bool once = false;
};

// In a rush of agents, an agent gives way to people: it hangs up on a slow handshake, and tries again later.
// After a few such tries it waits, since its link may only be slow, and it goes on waiting until a report
// fails. besd's HandshakeQueue relies on this.
constexpr Duration impatient_timeout = 500ms;
constexpr int impatient_tries = 5;

class Reporter {
 public:
  Reporter(const ClientSettings& settings, const std::string& node)
      : link_(settings), url_(settings.base_url() + "/api/v1/nodes/" + node) {}

  bool send(const Collected& collected, const std::optional<JobSamples>& jobs) {
    try {
      // An inventory that may lack its GPUs must not replace the inventory that besd has.
      HttpAnswer answer = put(collected, jobs, collected.is_complete && acknowledged_ != collected.inventory);
      // besd does not have this node's inventory. The second report carries the inventory.
      if (answer.status == 409) answer = put(collected, jobs, /*with_inventory=*/true);
      if (answer.status != 204) fail("HTTP {}: {}", answer.status, trim(answer.body));
      problems_.worked("reporting");
      if (gives_way()) timeouts_ = 0;
      link_.client().connect_timeout = usual_connect_timeout;
      link_.renew_if_due();
      return true;
    } catch (const SlowToConnect& error) {
      if (gives_way()) {
        ++timeouts_;
      } else {
        note_failure(error);
      }
    } catch (const std::exception& error) {
      note_failure(error);
    }
    return false;
  }

 private:
  bool gives_way() const { return timeouts_ < impatient_tries; }

  // The service may be down, and a rush follows its return.
  void note_failure(const std::exception& error) {
    problems_.failed("reporting", error.what());
    timeouts_ = 0;
  }

  HttpAnswer put(const Collected& collected, const std::optional<JobSamples>& jobs, bool with_inventory) {
    Report report{.sample = collected.sample, .jobs = jobs};
    if (with_inventory) report.inventory = collected.inventory;
    // If this report fails in any way, the next report carries the inventory.
    acknowledged_.reset();
    link_.client().connect_timeout = gives_way() ? impatient_timeout : usual_connect_timeout;
    HttpAnswer answer = link_.client().send("PUT", url_, {"Content-Type: application/json"},
                                            write_report(report), Resend::if_unanswered);
    if (answer.status == 204 && collected.is_complete) acknowledged_ = collected.inventory;
    return answer;
  }

  ServiceLink link_;
  std::string url_;
  std::optional<Inventory> acknowledged_;  // The inventory that besd is known to have.
  int timeouts_ = 0;                       // How many times in a row the agent has given way.
  ProblemLog problems_;
};

[[noreturn]] void report_for_ever(Collector& collector, SlurmJobProbe& jobs, Reporter& reporter,
                                  Seconds interval) {
  std::minstd_rand random(std::random_device{}());
  // Nodes that boot together must not report together, nor return together after an outage.
  std::uniform_real_distribution jitter(0.85, 1.15);
  const Seconds longest_pause = std::max(interval, std::min(4 * interval, Seconds(30)));
  Seconds pause = std::min(interval, Seconds(1));
  while (true) {
    std::this_thread::sleep_for(pause * jitter(random));
    const Collected collected = collector.collect(current_time());
    const bool arrived = reporter.send(collected, jobs.measure(collected.devices));
    pause = arrived ? interval : std::min(2 * pause, longest_pause);
  }
}

uid_t slurmd_uid_in(const SettingsTable& nodes) {
  if (!nodes.has("slurmd_account")) return 0;
  const auto account = find_account(nodes.required("slurmd_account"));
  if (!account) nodes.refuse("slurmd_account", "must name an account of this machine");
  return account->uid;
}

void run_agent(const AgentOptions& options) {
  if (options.config.empty() && !options.once) throw CLI::RequiredError("--config or --once");
  CollectorSettings settings{.root = options.root};
  ClientSettings client;
  uid_t slurmd_uid = 0;
  if (!options.config.empty()) {
    const SettingsTable file = SettingsTable::load(options.config);
    if (!options.once || file.has("endpoint")) client = ClientSettings::read(file);
    settings.read(file.table("nodes"));
    slurmd_uid = slurmd_uid_in(file.table("nodes"));
    file.refuse_unknown_keys();
  }
  Collector collector(settings);
  SlurmJobProbe jobs(options.root, options.name, slurmd_uid);
  jobs.measure(collector.collect(current_time()).devices);
  if (options.once) {
    std::this_thread::sleep_for(Seconds(options.interval > 0 ? options.interval : 1));
    Collected collected = collector.collect(current_time());
    while (!collected.is_complete) {
      std::this_thread::sleep_for(1s);
      collected = collector.collect(current_time());
    }
    std::cout << write_report({collected.inventory, collected.sample, jobs.measure(collected.devices)}, 2)
              << '\n';
    return;
  }
  if (!is_node_name(options.name))
    fail("{} cannot be a node's name; give one with --name", in_quotes(options.name));
  std::signal(SIGPIPE, SIG_IGN);
  // Nothing is kept here, so there is nothing to finish.
  std::signal(SIGTERM, [](int /*signal*/) { _exit(0); });
  log_info("reporting as {} to {}", options.name, client.base_url());
  Reporter reporter(client, options.name);
  report_for_ever(collector, jobs, reporter, Seconds(options.interval > 0 ? options.interval : 10));
}

}  // namespace

}  // namespace besd

int main(int argc, char** argv) {
  besd::AgentOptions options;
  CLI::App app("Reports this node's inventory and measurements to besd.", "bes-agent");
  app.add_option("--config", options.config, "Settings: the keys of client.toml, and [nodes]")
      ->type_name("FILE");
  app.add_option("--name", options.name, "The node's name (default: the short host name)")->type_name("NODE");
  app.add_option("--interval", options.interval, "Time between reports (default 10; with --once, 1)")
      ->option_text("SECONDS")
      ->check(CLI::Range(0.01, 86400.0));
  app.add_flag("--once", options.once, "Print one report as JSON and exit");
  app.add_option("--root", options.root, "Read proc/ and sys/ under this folder")
      ->option_text("DIR")
      ->check(CLI::ExistingDirectory);
  app.callback([&] { besd::run_agent(options); });
  return besd::run_command_line(app, argc, argv);
}
