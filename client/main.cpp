// This is the command line of bes. It declares the options, and hands each command to its function.
#include <csignal>

#include <fmt/core.h>

#include "client/commands.h"
#include "client/conformance/suite.h"
#include "client/job_words.h"
#include "client/mistakes.h"
#include "client/output.h"
#include "common/command_line.h"
#include "common/failure.h"
#include "common/json.h"
#include "service/model/activity/array_indexes.h"
#include "service/model/activity/needs_text.h"

namespace besd {

namespace {

struct Arguments {
  GlobalOptions global;
  SubmitOptions submit;
  ListOptions list;
  NodeOptions nodes;
  ReportOptions report;
  Strings words;
  std::string rerun_id;
  std::string rank = "best-fit";
  GetOptions get;
  LogOptions logs;
  LoginOptions login;
  bool with_settings = false;
  bool only_failed = false;
  bool dry_run = false;
  bool xml = false;
  bool strict = false;
  bool management = false;
};

constexpr const char* overwrite_help = "Also replace the files here that you did not name one by one";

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

void require_id(const std::string& text) {
  if (parse_number<ActivityId>(text) > 0) return;
  fail(
      "{} is not an id that bes gave; for Slurm's ids see bes jobs --local-id, and put commas between "
      "several",
      in_quotes(text));
}

CLI::Validator at_least(double least) {
  return parsed_by([least](const std::string& text) {
    if (parse_number<double>(text).value_or(-1) < least)
      fail("{} is not a number of {} or more", in_quotes(text), least);
  });
}

void require_length_with_unit(const std::string& text) {
  if (parse_number<double>(text)) fail("{0} needs a unit, such as {0}m, {0}h or {0}d", text);
  parse_duration(text);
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
  single(command, "--time", job.time, "TIME",
         "The wall-time limit, such as 90s, 2h or 1-00:00:00; a bare number is minutes")
      ->check(parsed_by(parse_time_limit));
  command->add_flag("--exclusive", job.exclusive, "Share no node with another job");
}

void add_site_options(CLI::App* command, JobOptions& job) {
  const auto count = [&](const char* name, unsigned& value, const char* description) {
    command->add_option(name, value, description)->option_text("N")->check(CLI::Range(1, 10'000'000));
  };
  count("--tasks", job.tasks, "Tasks in all, for srun or mpiexec to start");
  count("--tasks-per-node", job.tasks_per_node, "Tasks on each node");
  count("--cpus-per-task", job.cpus_per_task, "Processors for each task");
  single(command, "--qos", job.qos, "NAME", "The Slurm quality of service");
  single(command, "--reservation", job.reservation, "NAME", "The Slurm reservation");
  repeatable(command, "--sbatch", job.sbatch_options, "=OPTION",
             "Any other option of sbatch, as in --sbatch=--mail-type=END");
  command->add_flag("--login", job.login, "Start in your login environment, as a script always does");
}

void add_relations(CLI::App* command, JobOptions& job) {
  single(command, "--array", job.array, "INDEXES", "Run it once for each, such as 1-500%20 or 0,4,8-20:2")
      ->check(parsed_by(ArrayIndexes::parse));
  repeatable(command, "--after", job.after, "ID,...", "Start when these have finished")
      ->delimiter(',')
      ->check(parsed_by(require_id));
  repeatable(command, "--after-any", job.after_any, "ID,...", "Start when these have ended in any way")
      ->delimiter(',')
      ->check(parsed_by(require_id));
  repeatable(command, "--in-from", job.handovers, "ID:PATH",
             "Take files from an earlier job, once it has finished")
      ->check(parsed_by([](const std::string& text) { make_job({.handovers = {text}}); }));
  command->add_flag("--hold", job.held, "Do not start until it is released");
}

void add_job(CLI::App* command, SubmitOptions& submit) {
  add_needs(command, submit.job);
  add_site_options(command, submit.job);
  add_relations(command, submit.job);
  command->add_flag("--requeue", submit.job.requeue,
                    "Let it run again from its start if it is preempted or its node fails");
  single(command, "--name", submit.job.name, "NAME", "The job's name");
  single(command, "--project", submit.job.project, "NAME",
         "The job's project, which sbatch calls its account");
  single(command, "--account", submit.job.account, "NAME", "Which of your Unix accounts it runs as");
  single(command, "--chdir", submit.job.directory, "DIR",
         "The working directory, such as \"$PWD\" (default: a new folder)");
  repeatable(command, "--env", submit.job.variables, "NAME=VALUE", "An environment variable")
      ->check(
          parsed_by([](const std::string& text) { make_job({.command = {"true"}, .variables = {text}}); }));
  repeatable(command, "--in", submit.inputs, "PATH",
             "Upload a file, a folder or a pattern before the job starts");
  single(command, "--stdin", submit.standard_input, "FILE", "The job's standard input, or - for this one");
  single(command, "--key", submit.key, "K", "Makes a repeat safe: the same key gives the same activity");
}

void add_selection(CLI::App* command, ActivitySelection& selection) {
  repeatable(command, "--user", selection.users, "U", "By account")->delimiter(',');
  repeatable(command, "--owner", selection.owners, "O", "By certificate subject or login");
  command->add_flag("--mine", selection.mine, "Those that you submitted");
  repeatable(command, "--state", selection.states, "S,S", "Pending, Running, Finished, Failed or Cancelled")
      ->delimiter(',');
  repeatable(command, "--name", selection.names, "NAME", "By job name, or a pattern such as 'scan-*'");
  repeatable(command, "--search", selection.searches, "TEXT",
             "By part of a name, an account or an owner's name, or by either id");
  repeatable(command, "--array", selection.arrays, "ID", "The elements of an array")->delimiter(',');
  repeatable(command, "--local-id", selection.local_ids, "ID", "By Slurm's id")->delimiter(',');
  repeatable(command, "--project", selection.projects, "NAME", "By project");
  repeatable(command, "--node", selection.nodes, "HOSTLIST", "Those that run or ran on any of these nodes");
  repeatable(command, "--ids", selection.ids, "A-B", "By id; either end may be left out")
      ->delimiter(',')
      ->check(parsed_by([](const std::string& text) { activity_terms({.ids = {text}}); }));
  repeatable(command, "--wasting", selection.wasting, "[WHAT]",
             "Those that waste processors, memory, gpu or any (default)")
      ->expected(0, 1)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
      ->default_str("any")
      ->delimiter(',')
      ->check(CLI::IsMember({"processors", "memory", "gpu", "any"}, CLI::ignore_case));
  repeatable(command, "--files", selection.files, "WHAT", "Ended jobs whose files are kept, none or removed")
      ->delimiter(',');
  const auto a_time = parsed_by(moment);
  single(command, "--since", selection.since, "T",
         "From a time: 2h (ago), 11:00, 2026-12-25 or 2026-12-25T11:00 (local), or with a zone")
      ->check(a_time);
  single(command, "--until", selection.until, "T", "Before a time")->check(a_time);
  single(command, "--basis", selection.basis, "B", "Which time: submitted (default), active or ended")
      ->check(CLI::IsMember({"submitted", "active", "ended"}, CLI::ignore_case));
}

// A job file already says all that the other options would.
void refuse_options_beside_jsdl(const CLI::App& command) {
  const Strings allowed{"--key",   "--in",        "--print-jsdl", "--array",
                        "--after", "--after-any", "--in-from",    "--hold"};
  for (const CLI::Option* option : command.get_options()) {
    const bool used = option->count() > 0 && option->nonpositional();
    if (used && !contains(allowed, option->get_name()))
      throw CLI::ValidationError(option->get_name() + " cannot be combined with a JSDL file");
  }
}

// The parser has read a file's name, if there is one. The other words are a command, or that script's
// arguments.
void take_job(const CLI::App& command, Arguments& given, const std::optional<Strings>& after_separator) {
  Strings& words = given.submit.job.command;
  const bool is_submit = command.get_name() == "submit";
  const bool has_file = !words.empty();
  if (after_separator) words.insert(words.end(), after_separator->begin(), after_separator->end());
  if (words.empty())
    throw CLI::ValidationError(is_submit ? "give a SCRIPT, a JSDL FILE, or -- and a COMMAND"
                                         : "give a SCRIPT, or -- and a COMMAND");
  if (!has_file) return;
  if (words[0] != "-" && !std::filesystem::exists(words[0])) {
    if (!is_submit || words.size() > 1)
      throw CLI::ValidationError("there is no file " + in_quotes(words[0]) +
                                 ". For a command and its options, put -- before them.");
    if (words[0].ends_with(".jsdl") || words[0].ends_with(".xml")) refuse_options_beside_jsdl(command);
  }
  if (take_job_file(given.submit, is_submit)) refuse_options_beside_jsdl(command);
}

void take_mended_script(SubmitOptions& submit, const std::optional<Strings>& after_separator) {
  Strings& words = submit.job.command;
  if (words.empty() && after_separator)
    throw CLI::ValidationError("a rerun takes a script, and no command; for another command, use bes submit");
  if (words.empty()) return;
  if (words[0] != "-" && !std::filesystem::exists(words[0]))
    throw CLI::ValidationError("there is no script " + in_quotes(words[0]) +
                               "; bes rerun takes one job, and then perhaps a script");
  if (after_separator) words.insert(words.end(), after_separator->begin(), after_separator->end());
  take_job_file(submit, /*may_be_jsdl=*/false);
}

void add_job_commands(CLI::App& app, Arguments& given, const std::optional<Strings>& after_separator) {
  CLI::App* run = add_command(
      app, "run", "Submit a SCRIPT or -- COMMAND, wait, print the output and exit with the job's code", [&] {
        take_job(*app.get_subcommand("run"), given, after_separator);
        return run_job(given.global, given.submit);
      });
  add_job(run, given.submit);
  repeatable(run, "--out", given.submit.outputs, "PATH",
             "Fetch a file, a folder or a pattern from the job's own folder when it has ended")
      ->excludes("--chdir");
  run->add_flag("--overwrite", given.submit.overwrites, overwrite_help)->needs("--out");
  run->add_option("SCRIPT", given.submit.job.command, "A batch script. All that follows it is its arguments")
      ->option_text(" ");

  CLI::App* submit =
      add_command(app, "submit", "Submit a SCRIPT, a JSDL FILE or -- COMMAND, and print its id", [&] {
        take_job(*app.get_subcommand("submit"), given, after_separator);
        return submit_job(given.global, given.submit);
      });
  add_job(submit, given.submit);
  submit->add_flag("--print-jsdl", given.submit.print_jsdl, "Print the job instead of submitting it");
  submit
      ->add_option("FILE", given.submit.job.command,
                   "A batch script and its arguments, or a JSDL file; - is the standard input")
      ->option_text(" ");

  CLI::App* rerun = add_command(
      app, "rerun", "Submit a job again, with the same inputs and any new options or SCRIPT", [&] {
        take_mended_script(given.submit, after_separator);
        return rerun_job(given.global, given.rerun_id, given.only_failed, given.submit);
      });
  rerun->add_option("ID", given.rerun_id)->required()->option_text(" ");
  rerun->add_option("SCRIPT", given.submit.job.command, "A mended batch script, and any new arguments for it")
      ->option_text(" ");
  rerun->add_flag("--failed", given.only_failed,
                  "Of an array, only the elements that failed or were cancelled");
  add_job(rerun, given.submit);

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
  const auto on_ids_or_filter = [&](const char* name, const char* description, std::function<int()> run) {
    CLI::App* command = add_command(app, name, description, [&given, run = std::move(run)] {
      if (given.words.empty() == activity_terms(given.list.selection).empty())
        throw CLI::ValidationError("give either ids or filter options");
      return run();
    });
    command->add_option("ID", given.words, "Activities, by the ids that submit printed")->option_text(" ");
    add_selection(command, given.list.selection);
    return command;
  };
  const auto add_long = [&](CLI::App* command) {
    command->add_flag("-l,--long", given.list.is_long,
                      "Also the project, what was requested, absolute times and the size of the files");
  };
  const ActivitySelection& selection = given.list.selection;
  add_long(on_ids("status", "Show the state of activities",
                  [&] { return show_status(given.global, given.words, given.list.is_long); }));
  on_ids_or_filter("wait", "Wait for activities to end; fail unless all finished",
                   [&] { return wait_for_jobs(given.global, given.words, selection); });
  on_ids("why", "Say why activities wait or failed", [&] { return explain_jobs(given.global, given.words); });
  on_ids("show", "Print activities' JSDL", [&] { return show_documents(given.global, given.words); });
  CLI::App* logs = on_ids("logs", "Print activities' output and errors",
                          [&] { return show_logs(given.global, given.words, given.logs); });
  logs->add_flag("-f,--follow", given.logs.follow, "Go on until the job ends");
  logs->add_option("-n,--tail", given.logs.tail, "Only the last lines of each")
      ->option_text("N")
      ->check(at_least(0));
  CLI::App* usage = on_ids_or_filter("usage", "Show what activities asked for and used, with advice", [&] {
    return show_usage(given.global, given.words, selection, given.xml);
  });
  usage->add_flag("--xml", given.xml, "As Usage Record 1.0, for those that have ended");

  CLI::App* get = add_command(
      app, "get", "Fetch files: ID PATH... for some, ID... for all; or by filter, with any PATH", [&] {
        if (given.get.arguments.empty() && activity_terms(given.get.selection).empty())
          throw CLI::ValidationError("give either ids or filter options");
        return get_files(given.global, given.get);
      });
  get->add_option("ID", given.get.arguments, "Activities; or one, and its files, folders or patterns")
      ->option_text(" ");
  get->add_option("--to", given.get.folder, "Where to put them")->option_text("DIR");
  get->add_flag("--inputs", given.get.with_inputs, "Also the inputs that have not changed");
  get->add_flag("--overwrite", given.get.overwrites, overwrite_help);
  add_selection(get, given.get.selection);

  CLI::App* cancel = on_ids_or_filter("cancel", "Terminate activities, by id or by filter", [&] {
    return cancel_jobs(given.global, given.words, selection, given.dry_run);
  });
  cancel->add_flag("--dry-run", given.dry_run, "Only show what would be cancelled");
  on_ids_or_filter("rm", "Delete the files and the output of ended activities, by id or by filter", [&] {
    return remove_files(given.global, given.words, selection, given.dry_run);
  })->add_flag("--dry-run", given.dry_run, "Only show what would be deleted");
  on_ids_or_filter("hold", "Keep waiting activities from starting",
                   [&] { return hold_jobs(given.global, given.words, selection, true); });
  on_ids_or_filter("release", "Let held activities start",
                   [&] { return hold_jobs(given.global, given.words, selection, false); });

  CLI::App* jobs =
      add_command(app, "jobs", "List activities", [&] { return list_jobs(given.global, given.list); });
  add_selection(jobs, given.list.selection);
  add_long(jobs);
  jobs->add_flag("--newest,--newest-first", given.list.newest_first, "The highest ids first");
  single(jobs, "--sort", given.list.sort, "=KEY",
         "The order, such as name, or -elapsed for the longest first")
      ->excludes("--newest");
  jobs->add_flag("--fold", given.list.folds_arrays, "One row for each array, in place of its elements");
  jobs->add_flag("--count", given.list.count, "Only count them");
  jobs->add_option("--limit", given.list.limit, "One page of this size")
      ->option_text("N")
      ->check(at_least(1));
  single(jobs, "--after", given.list.after, "CURSOR", "Continue from an earlier page");
}

void add_report_command(CLI::App& app, Arguments& given) {
  CLI::App* report =
      add_command(app, "report", "Total the processor and GPU time that jobs were allocated and used",
                  [&] { return show_report(given.global, given.report); });
  single(report, "--by", given.report.by, "KEY", "user (default), owner or project")
      ->check(CLI::IsMember({"user", "owner", "project"}, CLI::ignore_case));
  single(report, "--since", given.report.since, "T",
         "From a time: 30d (ago) or 2026-12-01 (default: all that is kept)")
      ->check(parsed_by(moment));
  single(report, "--until", given.report.until, "T", "Before a time (default: now)")
      ->check(parsed_by(moment));
  report->add_flag("--csv", given.report.csv, "Print CSV, for a spreadsheet");
}

void add_token_options(CLI::App* command, TokenRequest& token) {
  single(command, "--name", token.name, "N", "What the token is for");
  command->add_option("--days", token.days, "How long it lasts (default 90)")
      ->option_text("D")
      ->check(at_least(0));
  command->add_flag("--read-only", token.is_read_only, "It can ask and fetch, but change nothing");
}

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
  single(nodes, "--at", given.nodes.at, "T",
         "As they were at a time: 2h (ago), 2026-12-25 or 2026-12-25T03:00:00Z")
      ->check(parsed_by(moment))
      ->excludes("--cpus");
  single(nodes, "--history", given.nodes.history, "TIME",
         "Also draw what each did over this long, such as 24h")
      ->check(parsed_by(require_length_with_unit))
      ->excludes(compact);
  single(nodes, "--cluster-history", given.nodes.cluster_history, "TIME",
         "Also draw the sums over the whole cluster for this long")
      ->check(parsed_by(require_length_with_unit));
  add_command(app, "partitions", "List partitions, with their limits",
              [&] { return list_partitions(given.global); });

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

std::string usage_mistake(const CLI::App& app, const CLI::Error& error) {
  const Strings unread = app.remaining();
  const bool lacks_command =
      app.get_subcommands().empty() && !unread.empty() && !unread.front().starts_with('-');
  if (lacks_command) {
    Strings names;
    for (const CLI::App* command : app.get_subcommands(nullptr)) names.push_back(command->get_name());
    return fmt::format("there is no command {}; the nearest is '{}'", in_quotes(unread.front()),
                       nearest_name(unread.front(), names));
  }
  const bool bare_command = dynamic_cast<const CLI::ExtrasError*>(&error) != nullptr &&
                            (app.got_subcommand("run") || app.got_subcommand("submit"));
  if (!bare_command) return error.what();
  return fmt::format("{}\nFor a command and its options, put -- before them.", error.what());
}

}  // namespace

}  // namespace besd

int main(int argc, char** argv) {
  using namespace besd;
  std::optional<Strings> command;
  Arguments given;
  CLI::App app("Submits and follows jobs, and asks about jobs and nodes, at besd or any OGSA-BES service.",
               "bes");
  app.fallthrough();
  app.require_subcommand(1);
  single(&app, "--config", given.global.config, "FILE",
         "Settings (default: $BES_CONFIG, ~/.config/bes/client.toml, besd's own, or /etc/bes/client.toml)");
  single(&app, "--profile", given.global.profile, "NAME",
         "One of the settings' profiles (default: $BES_PROFILE)");
  single(&app, "--endpoint", given.global.endpoint, "URL", "Another service than the one in the settings");
  app.add_flag("--json", given.global.json, "Print JSON instead of tables");
  std::string failure;
  app.failure_message([&](const CLI::App* failed, const CLI::Error& error) {
    failure = usage_mistake(app, error);
    return failure == error.what() ? CLI::FailureMessage::simple(failed, error) : failure + "\n";
  });
  add_job_commands(app, given, command);
  add_activity_commands(app, given);
  add_report_command(app, given);
  add_identity_commands(app, given);
  add_service_commands(app, given);

  // The job's words are taken off first, so that no parser can touch a byte of them.
  const JobWords words = find_job_words(app, Strings(argv, argv + argc));
  char** const separator = argv + words.own_count;
  command = words.of_job;

  const OutputWatch output;
  const int code = run_command_line(app, static_cast<int>(separator - argv), argv,
                                    [&](const std::string& why) { failure = why; });
  // The option may not have been read, if the mistake came before it.
  const bool wants_json = std::find(argv, separator, std::string_view("--json")) != separator;
  if (code != 0 && wants_json && !output.has_printed())
    std::cout << json_text({{"error", failure.empty() ? join(things_said(), "; ") : failure}}) << '\n';
  return code;
}
