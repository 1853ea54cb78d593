// The options of run, submit, rerun, fit and validate.
#include "client/options/options.h"
#include "common/failure.h"
#include "service/model/activity/array_indexes.h"
#include "service/model/activity/needs_text.h"

namespace besd {

namespace {

void require_id(const std::string& text) {
  if (parse_number<ActivityId>(text) > 0) return;
  fail(
      "{} is not an id that bes gave; for Slurm's ids see bes jobs --local-id, and put commas between "
      "several",
      in_quotes(text));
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

// The parser has read a file's name, if a file was given. The other words are a command, or that script's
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

}  // namespace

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

}  // namespace besd
