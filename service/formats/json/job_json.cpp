#include "service/formats/json/job_json.h"

#include "common/failure.h"
#include "service/formats/json/json_fields.h"
#include "service/model/activity/job_folder.h"
#include "service/model/activity/refusal.h"
#include "service/model/activity/sbatch_options.h"

namespace besd {

namespace {

// A field's type, and where its value goes.
struct FieldValue {
  Json schema;
  std::function<void(const Json&, JobRequest&)> read;
};

struct JobField {
  const char* name;
  FieldValue value;
  std::string_view elements;  // The JSDL elements that the field becomes, without prefixes.
  const char* description;
  std::optional<JobPurpose> only_for;
};

template <class Value>
Value& member_in(JobRequest& request, Value JobOptions::* member) {
  return request.options.*member;
}

template <class Value>
Value& member_in(JobRequest& request, Value JobRequest::* member) {
  return request.*member;
}

template <class Member, class Read>
FieldValue value_into(Member member, Json schema, Read read) {
  return {std::move(schema),
          [=](const Json& value, JobRequest& request) { member_in(request, member) = read(value); }};
}

template <class Member>
FieldValue a_text(Member member) {
  return value_into(member, schema_of_type("string"), plain_text_in);
}

template <class Member>
FieldValue a_flag(Member member) {
  return value_into(member, schema_of_type("boolean"), flag_in);
}

FieldValue a_count(unsigned JobOptions::* member) { return value_into(member, count_schema(), count_in); }

template <class Member>
FieldValue any_words(Member member) {
  return value_into(member, list_schema(schema_of_type("string")),
                    [](const Json& value) { return list_in(value, text_in); });
}

template <class Member>
FieldValue some_texts(Member member) {
  return value_into(member, one_or_list_schema(schema_of_type("string")),
                    [](const Json& value) { return one_or_list_in(value, plain_text_in); });
}

FieldValue some_texts_or_numbers(Strings JobOptions::* member) {
  return value_into(member, one_or_list_schema(text_or_number_schema()),
                    [](const Json& value) { return one_or_list_in(value, text_or_number_in); });
}

FieldValue a_text_or_number(std::string JobOptions::* member) {
  return value_into(member, text_or_number_schema(), text_or_number_in);
}

std::string whole_file_in(const Json& value) {
  std::string text = text_in(value);
  if (text.empty()) fail("it is empty");
  return text;
}

// A small number was most likely meant as sbatch's megabytes.
std::string memory_in(const Json& value) {
  std::string text = text_or_number_in(value);
  if (!value.is_number()) return text;
  if (value.get<Count>() < least_memory_as_number)
    fail("a number is bytes, and no job runs in {0}; give a unit, as in \"{0}M\"", text);
  return text + "B";
}

std::string time_in(const Json& value) { return text_or_number_in(value) + (value.is_number() ? "s" : ""); }

Strings variables_in(const Json& value) {
  if (!value.is_object()) fail("it must be an object, not {}", value.type_name());
  Strings variables;
  for (const auto& [name, content] : value.items()) {
    if (name.empty() || contains(name, "=") || printable(name) != name)
      fail("{} cannot be a variable's name", in_quotes(name));
    if (!content.is_string()) fail("the value of {} must be a string", in_quotes(name));
    variables.push_back(name + "=" + content.get<std::string>());
  }
  return variables;
}

const std::vector<JobField>& job_fields() {
  using Job = JobOptions;
  constexpr JobPurpose submit = JobPurpose::submit;
  const Json text = schema_of_type("string");
  // clang-format off
  static const std::vector<JobField> fields{
      {"command", any_words(&Job::command), "Executable Argument",
       "The program and its arguments. No shell reads them.", submit},
      {"script", value_into(&Job::script, text, whole_file_in), "Script",
       "The text of a batch script, which starts with #!. Its #SBATCH lines count."},
      {"scriptName", a_text(&JobRequest::script_name), "",
       "The script's file name, which is the job's name unless it has another."},
      {"arguments", any_words(&JobRequest::script_arguments), "", "The script's arguments."},
      {"jsdl", value_into(&JobRequest::jsdl, text, whole_file_in), "",
       "A jsdl:JobDefinition, for staging, sweeps and limits. Other fields replace what it says.", submit},
      {"failed", a_flag(&JobRequest::only_failed), "",
       "Of an array, run again only the elements that did not finish.", JobPurpose::rerun},
      {"name", a_text(&Job::name), "JobName", "The job's name."},
      {"project", a_text(&Job::project), "JobProject", "The job's project, which sbatch calls its account."},
      {"account", a_text(&Job::account), "UserName", "Which of the caller's Unix accounts it runs as."},
      {"chdir", a_text(&Job::directory), "WorkingDirectory", "The working directory, in place of a new folder."},
      {"env", value_into(&Job::variables, {{"type", "object"}, {"additionalProperties", text}}, variables_in),
       "Environment", "Environment variables, by name."},
      {"login", a_flag(&Job::login), "Login", "Start in the account's login environment, as a script always does."},
      {"cpus", a_count(&Job::cpus), "TotalCPUCount", "Processors in all."},
      {"nodes", a_count(&Job::nodes), "TotalResourceCount", "Nodes to spread them over."},
      {"mem", value_into(&Job::memory, text_or_number_schema(), memory_in), "IndividualPhysicalMemory",
       "Memory on each node: a size such as 4G, or a number of bytes."},
      {"gpu", some_texts_or_numbers(&Job::gpus), "", "GPUs on each node: a number, or MODEL:N."},
      {"resource", some_texts(&Job::resources), "Resource", "Any other counted resource: KIND:N or KIND:MODEL:N."},
      {"trait", some_texts(&Job::traits), "Trait", "Traits that each node must have."},
      {"hosts", a_text(&Job::hosts), "CandidateHosts HostName", "A hostlist of the nodes that it may run on."},
      {"partition", a_text(&Job::partition), "Partition", "A partition, or several with commas between them."},
      {"time", value_into(&Job::time, text_or_number_schema(), time_in), "WallTimeLimit",
       "The wall-time limit: a length such as 10m or 1-00:00:00, where \"30\" is minutes; or a number of seconds."},
      {"exclusive", a_flag(&Job::exclusive), "ExclusiveExecution", "Share no node with another job."},
      {"requeue", a_flag(&Job::requeue), "Requeue", "Let it run again if it is preempted or its node fails."},
      {"tasks", a_count(&Job::tasks), "Tasks", "Tasks in all, for srun or mpiexec to start."},
      {"tasksPerNode", a_count(&Job::tasks_per_node), "TasksPerNode", "Tasks on each node."},
      {"cpusPerTask", a_count(&Job::cpus_per_task), "ProcessorsPerTask", "Processors for each task."},
      {"qos", a_text(&Job::qos), "QualityOfService", "Slurm's quality of service."},
      {"reservation", a_text(&Job::reservation), "Reservation", "Slurm's reservation."},
      {"sbatch", some_texts(&Job::sbatch_options), "SchedulerOption", "Other options of sbatch, such as --mail-type=END."},
      {"array", a_text(&Job::array), "Array", "Run it once for each index, such as 1-500%20."},
      {"after", some_texts_or_numbers(&Job::after), "DependsOn", "Start when these activities have finished."},
      {"afterAny", some_texts_or_numbers(&Job::after_any), "", "Start when these have ended in any way."},
      {"inFrom", some_texts(&Job::handovers), "InputFrom", "Files to take from earlier jobs, each ID:PATH."},
      {"sameInputsAs", a_text_or_number(&Job::same_inputs_as), "SameInputsAs",
       "An earlier activity whose uploaded inputs this one gets too.", submit},
      {"hold", a_flag(&Job::held), "Held", "Do not start until it is released."},
      {"in", some_texts(&JobRequest::files), "", "Names of files that the job waits for. PUT each under files/."},
      {"inArchives", some_texts(&JobRequest::archives), "", "The same for tar archives, which are unpacked."},
      {"inputDigest", a_text(&JobRequest::input_digest), "",
       "Any digest of those files' contents, so that an Idempotency-Key covers them."},
      {"stdin", value_into(&JobRequest::standard_input, text, text_in), "", "The text of the job's standard input."},
      {"stdinFile", a_text(&Job::input_name), "Input", "Or else the name of a file of the job's that holds it."},
  };
  // clang-format on
  return fields;
}

bool serves(const JobField& field, JobPurpose purpose) { return field.only_for.value_or(purpose) == purpose; }

void read_job_field(const JobField& field, const Json& value, JobRequest& request) {
  // Writing the field alone as JSDL shows which field a bad size, time or hostlist is in.
  JobRequest alone;
  field.value.read(value, alone);
  if (alone.options.script.empty()) make_job(alone.options);
  field.value.read(value, request);
}

// A flag can only be switched on, so a false flag must not seem to have overruled anything.
void refuse_false_changes(const Json& object, const JobRequest& request, JobPurpose purpose) {
  Strings may_be_on;
  if (purpose == JobPurpose::rerun) may_be_on = {"login", "exclusive", "requeue"};
  if (!request.jsdl.empty()) may_be_on = {"login", "exclusive", "requeue", "hold"};
  if (!request.options.script.empty()) {
    may_be_on = {"login"};
    for (const SbatchOption& option : directives_in(request.options.script).options)
      may_be_on.push_back(option.name);
  }
  for (const auto& name : may_be_on) {
    const auto field = object.find(name);
    if (field != object.end() && *field == false)
      refuse_value(name, "false cannot change what the job already says; leave it out");
  }
}

void require_one_program(const JobRequest& request) {
  const JobOptions& job = request.options;
  const int programs = int{!job.command.empty()} + int{!job.script.empty()} + int{!request.jsdl.empty()};
  if (programs != 1) refuse(Refusal::invalid, "give exactly one of command, script and jsdl");
  if (!job.command.empty() && (trim(job.command[0]).empty() || clean_text(job.command[0]) != job.command[0]))
    refuse_value("command", "its first item must name a program");
}

void settle_script(JobRequest& request) {
  JobOptions& job = request.options;
  if (job.script.empty()) {
    if (!request.script_name.empty()) refuse_value("scriptName", "it goes with script");
    if (!request.script_arguments.empty())
      refuse_value("arguments", "they go with script; a command has its own");
    return;
  }
  job.command = {request.script_name.empty() ? "script" : request.script_name};
  job.command.insert(job.command.end(), request.script_arguments.begin(), request.script_arguments.end());
}

}  // namespace

JobRequest read_job_request(const Json& object, JobPurpose purpose) {
  Strings known;
  for (const JobField& field : job_fields()) {
    if (serves(field, purpose)) known.emplace_back(field.name);
  }
  refuse_unknown_fields(object, known);
  JobRequest request;
  for (const JobField& field : job_fields())
    read_field(object, field.name, [&](const Json& value) { read_job_field(field, value, request); });

  if (purpose == JobPurpose::submit) require_one_program(request);
  settle_script(request);
  refuse_false_changes(object, request, purpose);
  if (request.standard_input) {
    if (!request.options.input_name.empty()) refuse_value("stdin", "give either it or stdinFile");
    request.options.input_name = standard_input_name;
  }
  return request;
}

Json job_request_schema(JobPurpose purpose) {
  Json schema{{"type", "object"}, {"additionalProperties", false}};
  for (const JobField& field : job_fields()) {
    if (!serves(field, purpose)) continue;
    Json& property = schema["properties"][field.name];
    property = field.value.schema;
    property["description"] = field.description;
  }
  return schema;
}

std::string field_behind(const std::string& element) {
  const std::string_view name = split(element, ":").back();
  for (const JobField& field : job_fields()) {
    if (std::ranges::count(words(field.elements), name) > 0) return field.name;
  }
  return name == "JobDescription" || name == "Resources" ? "the job" : element;
}

}  // namespace besd
