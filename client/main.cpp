// This is the command line of bes. It declares the options, and hands each command to its function.
#include <csignal>

#include <fmt/core.h>

#include "client/commands.h"
#include "client/conformance/suite.h"
#include "common/command_line.h"
#include "service/model/activity/needs_text.h"

namespace besd {

namespace {

struct Arguments {
  GlobalOptions global;
  SubmitOptions submit;
  ListOptions list;
  NodeOptions nodes;
  Strings words;
  std::string rank = "best-fit";
  std::string folder = ".";
  bool follow = false;
  bool dry_run = false;
  bool xml = false;
  bool strict = false;
  bool management = false;
};

CLI::App* add_command(CLI::App& app, const char* name, const char* description, std::function<int()> run) {
  return app.add_subcommand(name, description)->callback([run = std::move(run)] {
    if (const int code = run(); code != 0) throw CLI::RuntimeError(code);
  });
}

// A value that the parser refuses is wrong usage.
template <class Parse>
CLI::Validator parsed_by(Parse parse) {
  const auto problem_with = [parse](const std::string& text) -> std::string {
    try {
      parse(text);
      return "";
    } catch (const std::runtime_error& error) {
      return error.what();
    }
  };
  return {problem_with, ""};
}

CLI::Option* repeatable(CLI::App* command, const char* name, Strings& values, const char* value_name,
                        const char* description) {
  return command->add_option(name, values, description)->allow_extra_args(false)->option_text(value_name);
}

CLI::Option* single(CLI::App* command, const char* name, std::string& value, const char* value_name,
                    const char* description) {
  return command->add_option(name, value, description)->option_text(value_name);
}

void add_needs(CLI::App* command, JobOptions& job) {
  command->add_option("--cpus", job.cpus, "Processors in all (default 1)")
      ->option_text("N")
      ->check(CLI::Range(1, 10'000'000));
  command->add_option("--nodes", job.nodes, "Nodes to spread them over")
      ->option_text("N")
      ->check(CLI::Range(1, 10'000'000));
  single(command, "--mem", job.memory, "SIZE", "Memory on each node, such as 4G")
      ->check(parsed_by(parse_size));
  repeatable(command, "--gpu", job.gpus, "[MODEL:]N", "GPUs on each node")
      ->check(parsed_by([](const std::string& text) { make_resources({.gpus = {text}}); }));
  repeatable(command, "--resource", job.resources, "KIND:[MODEL:]N", "Any other counted resource")
      ->check(parsed_by(parse_resource));
  repeatable(command, "--trait", job.traits, "T", "A trait that each node must have");
  single(command, "--hosts", job.hosts, "HOSTLIST", "Run only on these nodes");
  single(command, "--partition", job.partition, "NAME[,NAME...]",
         "The Slurm partition, or several that will do");
  single(command, "--time", job.time, "TIME", "The wall-time limit, such as 10m")
      ->check(parsed_by(parse_duration));
  command->add_flag("--exclusive", job.exclusive, "Share no node with another job");
}

void add_job(CLI::App* command, SubmitOptions& submit) {
  add_needs(command, submit.job);
  command->add_flag("--requeue", submit.job.requeue,
                    "Let it run again from its start if it is preempted or its node fails");
  single(command, "--name", submit.job.name, "NAME", "The job's name");
  single(command, "--project", submit.job.project, "NAME", "The job's project");
  single(command, "--account", submit.job.account, "NAME", "Which of your accounts it runs as");
  single(command, "--chdir", submit.job.directory, "DIR",
         "The working directory, such as \"$PWD\" (default: a new folder)");
  repeatable(command, "--env", submit.job.variables, "NAME=VALUE", "An environment variable")
      ->check(
          parsed_by([](const std::string& text) { make_job({.command = {"true"}, .variables = {text}}); }));
  repeatable(command, "--in", submit.job.inputs, "FILE", "Upload a file before the job starts");
  single(command, "--key", submit.key, "K", "Makes a repeat safe: the same key gives the same activity");
}

void add_selection(CLI::App* command, ActivitySelection& selection) {
  repeatable(command, "--user", selection.users, "U", "By account")->delimiter(',');
  repeatable(command, "--owner", selection.owners, "O", "By certificate subject or login");
  command->add_flag("--mine", selection.mine, "Those that you submitted");
  repeatable(command, "--state", selection.states, "S,S", "Pending, Running, Finished, Failed or Cancelled")
      ->delimiter(',');
  repeatable(command, "--name", selection.names, "NAME", "By job name");
  repeatable(command, "--project", selection.projects, "NAME", "By project");
  repeatable(command, "--node", selection.nodes, "NAME", "Those that run or ran on a node");
  repeatable(command, "--ids", selection.ids, "A-B", "By id; either end may be left out")
      ->delimiter(',')
      ->check(parsed_by([](const std::string& text) { activity_terms({.ids = {text}}); }));
  const auto a_time = parsed_by([](const std::string& text) { activity_terms({.since = text}); });
  single(command, "--since", selection.since, "T",
         "From a time: 2h (ago), 2026-12-25 or 2026-12-25T11:00:00Z")
      ->check(a_time);
  single(command, "--until", selection.until, "T", "Before a time")->check(a_time);
  single(command, "--basis", selection.basis, "B", "Which time: submitted (default), active or ended")
      ->check(CLI::IsMember({"submitted", "active", "ended"}, CLI::ignore_case));
}

// What stands before "--" is a file; a job file already says all that the other options would.
int submit_file_or_command(const CLI::App* command, Arguments& given, bool has_separator) {
  Strings& words = given.submit.job.command;
  if (words.empty() || (!has_separator && words.size() > 1))
    throw CLI::ValidationError("give a JSDL FILE, or -- and a COMMAND");
  if (!has_separator) {
    given.submit.file = words[0];
    const Strings allowed_with_file{"--key", "--in", "--print-jsdl"};
    for (const CLI::Option* option : command->get_options()) {
      const bool used = option->count() > 0 && option->nonpositional();
      if (used && !contains(allowed_with_file, option->get_name())) {
        throw CLI::ValidationError(option->get_name() + " cannot be combined with a JSDL file");
      }
    }
  }
  return submit_job(given.global, given.submit);
}

void add_job_commands(CLI::App& app, Arguments& given,
                      const std::optional<Strings>& command_after_separator) {
  CLI::App* run =
      add_command(app, "run", "Submit -- COMMAND, wait, print the output and exit with the job's code", [&] {
        if (command_after_separator) given.submit.job.command = *command_after_separator;
        if (given.submit.job.command.empty()) throw CLI::RequiredError("-- COMMAND");
        return run_job(given.global, given.submit);
      });
  add_job(run, given.submit);
  repeatable(run, "--out", given.submit.job.outputs, "FILE",
             "Fetch a file from the job's own folder when it has ended")
      ->excludes("--chdir");

  CLI::App* submit = add_command(app, "submit", "Submit a JSDL FILE or -- COMMAND, and print its id", [&] {
    if (command_after_separator && !given.submit.job.command.empty())
      throw CLI::ValidationError("give a JSDL FILE or -- COMMAND, not both");
    if (command_after_separator) given.submit.job.command = *command_after_separator;
    return submit_file_or_command(app.get_subcommand("submit"), given, command_after_separator.has_value());
  });
  add_job(submit, given.submit);
  submit->add_flag("--print-jsdl", given.submit.print_jsdl, "Print the job instead of submitting it");
  submit->add_option("FILE", given.submit.job.command, "A JSDL file, or - for standard input")
      ->option_text(" ");

  CLI::App* fit = add_command(app, "fit", "Say whether and where a job would fit: now, later or never",
                              [&] { return show_fit(given.global, given.submit.job, given.rank); });
  add_needs(fit, given.submit.job);
  single(fit, "--rank", given.rank, "POLICY", "best-fit (default), largest-first or least-loaded")
      ->check(CLI::IsMember({"best-fit", "largest-first", "least-loaded"}, CLI::ignore_case));

  CLI::App* validate =
      add_command(app, "validate", "Say, offline, what the service would refuse or ignore in JSDL files",
                  [&] { return validate_files(given.global, given.words, given.strict); });
  validate->add_flag("--strict", given.strict, "Also validate against the schemas");
  validate->add_option("FILE", given.words)->required()->option_text(" ");
}

void add_activity_commands(CLI::App& app, Arguments& given) {
  const auto on_ids = [&](const char* name, const char* description, std::function<int()> run) {
    CLI::App* command = add_command(app, name, description, std::move(run));
    command->add_option("ID", given.words, "Activities, by the ids that submit printed")
        ->required()
        ->option_text(" ");
    return command;
  };
  on_ids("status", "Show the state of activities", [&] { return show_status(given.global, given.words); });
  on_ids("wait", "Wait for activities to end; fail unless all finished",
         [&] { return wait_for_jobs(given.global, given.words); });
  on_ids("why", "Say why activities wait or failed", [&] { return explain_jobs(given.global, given.words); });
  on_ids("show", "Print activities' JSDL", [&] { return show_documents(given.global, given.words); });
  CLI::App* logs = on_ids("logs", "Print activities' output and errors",
                          [&] { return show_logs(given.global, given.words, given.follow); });
  logs->add_flag("-f,--follow", given.follow, "Go on until the job ends");
  CLI::App* usage = on_ids("usage", "Show what ended activities used",
                           [&] { return show_usage(given.global, given.words, given.xml); });
  usage->add_flag("--xml", given.xml, "As Usage Record 1.0");
  CLI::App* get = on_ids("get", "Fetch files: ID NAME... for some, ID... for all",
                         [&] { return get_files(given.global, given.words, given.folder); });
  single(get, "--to", given.folder, "DIR", "Where to put them");

  CLI::App* cancel = add_command(app, "cancel", "Terminate activities, by id or by filter", [&] {
    const bool by_id = !given.words.empty();
    const bool by_filter = !activity_terms(given.list.selection).empty();
    if (by_id == by_filter) throw CLI::ValidationError("give either ids or filter options");
    return cancel_jobs(given.global, given.words, given.list.selection, given.dry_run);
  });
  cancel->add_option("ID", given.words)->option_text(" ");
  add_selection(cancel, given.list.selection);
  cancel->add_flag("--dry-run", given.dry_run, "Only show what would be cancelled");

  CLI::App* jobs =
      add_command(app, "jobs", "List activities", [&] { return list_jobs(given.global, given.list); });
  add_selection(jobs, given.list.selection);
  jobs->add_flag("--count", given.list.count, "Only count them");
  jobs->add_option("--limit", given.list.limit, "One page of this size")
      ->option_text("N")
      ->check(CLI::PositiveNumber);
  single(jobs, "--after", given.list.after, "CURSOR", "Continue from an earlier page");
}

// Made from the commands themselves, so that it cannot fall behind them.
int print_completion(const CLI::App& app) {
  const auto choices = [&](const CLI::App& command) {
    Strings words;
    for (const CLI::App* below : command.get_subcommands(nullptr)) words.push_back(below->get_name());
    for (const CLI::App* level : std::set{&command, &app}) {
      for (const CLI::Option* option : level->get_options()) {
        for (const std::string& name : option->get_lnames()) words.push_back("--" + name);
      }
    }
    return join(words, " ");
  };
  std::cout << "_bes() {\n  local word words='" << choices(app)
            << "'\n  for word in \"${COMP_WORDS[@]:1:COMP_CWORD-1}\"; do\n    case $word in\n";
  for (const CLI::App* command : app.get_subcommands(nullptr))
    std::cout << fmt::format("      {}) words='{}'; break ;;\n", command->get_name(), choices(*command));
  std::cout << "    esac\n  done\n  mapfile -t COMPREPLY < <(compgen -W \"$words\" -- "
               "\"${COMP_WORDS[COMP_CWORD]}\")\n}\ncomplete -o default -F _bes bes\n";
  return 0;
}

void add_service_commands(CLI::App& app, Arguments& given) {
  CLI::App* nodes = add_command(app, "nodes", "List nodes and what they are doing",
                                [&] { return list_nodes(given.global, given.nodes); });
  nodes->add_option("HOSTLIST", given.nodes.hostlists, "Only these, such as n[001-064]")->option_text(" ");
  CLI::Option* compact =
      nodes->add_flag("--compact{all}", given.nodes.compact, "Like nodes as one row; =free or =used selects")
          ->check(CLI::IsMember({"all", "free", "used"}, CLI::ignore_case));
  nodes->add_flag("--cpus", given.nodes.cpus, "A bar for each processor")->excludes(compact);
  nodes->add_flag("--odd", given.nodes.odd, "Only those allocated but idle, busy but unallocated, or stale")
      ->excludes(compact);
  repeatable(nodes, "--trait", given.nodes.traits, "T", "Only those with this trait");
  repeatable(nodes, "--partition", given.nodes.partitions, "NAME", "Only those in this partition");
  add_command(app, "partitions", "List partitions, with their limits",
              [&] { return list_partitions(given.global); });

  add_command(app, "whoami", "Show who the service takes you for",
              [&] { return show_identity(given.global); });
  CLI::App* admin = app.add_subcommand("admin", "Administer the service")->require_subcommand(1);
  admin->add_subcommand("stop", "Stop accepting new activities")->callback([&] {
    RemoteService(given.global).set_accepting(false);
  });
  admin->add_subcommand("start", "Accept new activities again")->callback([&] {
    RemoteService(given.global).set_accepting(true);
  });
  CLI::App* forget = admin->add_subcommand("forget-node", "Remove a retired node")->callback([&] {
    RemoteService(given.global).forget_node(given.words[0]);
  });
  forget->add_option("NAME", given.words)->required()->expected(1)->option_text(" ");

  CLI::App* conformance = add_command(
      app, "conformance", "Run the interoperability suite against the endpoint; it submits small jobs",
      [&] { return run_conformance(given.global, given.management, given.xml); });
  conformance->add_flag("--management", given.management, "Also stop and start the service's intake");
  conformance->add_flag("--junit", given.xml, "Print JUnit XML");
  add_command(app, "completion", "Print the bash completion script", [&] { return print_completion(app); });
}

}  // namespace

}  // namespace besd

int main(int argc, char** argv) {
  using namespace besd;
  // The job's command is taken off first, so that no parser can touch a byte of it.
  char** const end = argv + argc;
  char** const separator = std::find(argv, end, std::string_view("--"));
  std::optional<Strings> command;
  if (separator != end) command = Strings(separator + 1, end);

  Arguments given;
  CLI::App app("Submits and follows jobs, and asks about jobs and nodes, at besd or any OGSA-BES service.",
               "bes");
  app.fallthrough();
  app.require_subcommand(1);
  single(&app, "--config", given.global.config, "FILE",
         "Settings (default: $BES_CONFIG, ~/.config/bes/client.toml, or besd's own)");
  single(&app, "--endpoint", given.global.endpoint, "URL", "Another service than the one in the settings");
  app.add_flag("--json", given.global.json, "Print JSON instead of tables");
  app.failure_message([&](const CLI::App* failed, const CLI::Error& error) {
    const bool bare_command = dynamic_cast<const CLI::ExtrasError*>(&error) != nullptr &&
                              (app.got_subcommand("run") || app.got_subcommand("submit"));
    std::string message = CLI::FailureMessage::simple(failed, error);
    if (bare_command) message += "For a command and its options, put -- before them.\n";
    return message;
  });
  add_job_commands(app, given, command);
  add_activity_commands(app, given);
  add_service_commands(app, given);
  return run_command_line(app, static_cast<int>(separator - argv), argv);
}
