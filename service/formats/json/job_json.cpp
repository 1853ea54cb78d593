#include "service/formats/json/job_json.h"

#include "common/failure.h"
#include "service/formats/json/json_fields.h"
#include "service/formats/sbatch/sbatch_options.h"
#include "service/model/activity/job_folder.h"
#include "service/model/activity/parameter_table.h"
#include "service/model/activity/refusal.h"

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
  std::string description;
  std::optional<JobPurpose> only_for;
  bool can_be_updated = false;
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

CallerFacts caller_in(const Json& object) {
  if (!object.is_object()) fail("it must be an object, not {}", object.type_name());
  refuse_unknown_fields(object, {"env", "umask", "limits"});
  CallerFacts caller;
  read_field(object, "env", [&](const Json& value) {
    variables_in(value);
    caller.variables = value.get<Variables>();
  });
  read_field(object, "umask", [&](const Json& value) {
    caller.process.umask = parse_umask(text_in(value));
    if (!caller.process.umask) fail(R"(it must be octal, such as "022")");
  });
  read_field(object, "limits", [&](const Json& value) {
    if (!value.is_object()) fail("it must be an object, not {}", value.type_name());
    for (const auto& [name, given] : value.items()) {
      const MaybeCount limit = parse_soft_limit(text_or_number_in(given));
      if (!limit) fail(R"({} must be a whole number, or "unlimited")", in_quotes(name));
      caller.process.limits[name] = *limit;
    }
  });
  return caller;
}

std::string table_in(const Json& value) {
  if (value.is_string()) return ParameterTable::parse(text_in(value)).text();
  if (!value.is_array() || value.empty()) fail("it must be the text of a CSV file, or a list of objects");
  ParameterTable table;
  for (const Json& row : value) {
    variables_in(row);
    Strings names;
    Strings& values = table.rows.emplace_back();
    for (const auto& [name, text] : row.get<Variables>()) {
      if (variable_for_heading(name) != name) fail("{} cannot be a variable's name", in_quotes(name));
      if (clean_text(text) != text) fail("the value of {} holds a control character", name);
      names.push_back(name);
      values.push_back(text);
    }
    if (table.names.empty()) table.names = names;
    if (names != table.names) fail("row {} does not have the same names as the first", table.rows.size());
    if (trim(join(values, "")).empty()) fail("row {} has no value", table.rows.size());
  }
  return table.text();
}

Json map_schema(const Json& value) { return {{"type", "object"}, {"additionalProperties", value}}; }

Json caller_schema() {
  const Json text = schema_of_type("string");
  return {{"type", "object"},
          {"additionalProperties", false},
          {"properties",
           {{"env", map_schema(text)}, {"umask", text}, {"limits", map_schema(text_or_number_schema())}}}};
}

Json table_schema() {
  const Json text = schema_of_type("string");
  return {{"oneOf", {text, list_schema(map_schema(text))}}};
}

JobField field_for(const JobOption& option) {
  using Job = JobOptions;
  const auto is = [&](JobOption::Member member) { return option.member == member; };
  JobField field{option.field, {},           option.element,
                 option.help,  std::nullopt, option.has(JobOption::can_be_updated)};
  if (is(&Job::memory)) {
    field.value = value_into(&Job::memory, text_or_number_schema(), memory_in);
    field.description += ", or a number of bytes";
  } else if (is(&Job::time)) {
    field.value = value_into(&Job::time, text_or_number_schema(), time_in);
    field.description += ". A JSON number is seconds";
  } else if (is(&Job::variables)) {
    field.value = value_into(&Job::variables, map_schema(schema_of_type("string")), variables_in);
    field.description = "Environment variables, by name. For secrets, use caller";
  } else if (is(&Job::gpus_in_all) || is(&Job::memory_per_cpu) || is(&Job::retries)) {
    field.value = a_text_or_number(std::get<std::string Job::*>(option.member));
  } else if (is(&Job::wrapped_command)) {
    field.value = value_into(&Job::wrapped_command, schema_of_type("string"), whole_file_in);
  } else if (const auto* list = std::get_if<Strings Job::*>(&option.member)) {
    const bool takes_numbers = is(&Job::gpus) || is(&Job::after) || is(&Job::after_any);
    field.value = takes_numbers ? some_texts_or_numbers(*list) : some_texts(*list);
  } else if (const auto* count = std::get_if<unsigned Job::*>(&option.member)) {
    field.value = a_count(*count);
  } else if (const auto* flag = std::get_if<bool Job::*>(&option.member)) {
    field.value = a_flag(*flag);
  } else {
    field.value = a_text(std::get<std::string Job::*>(option.member));
  }
  field.description += ".";
  return field;
}

// The fields that the command line says in other ways.
std::vector<JobField> fields_beyond_options() {
  using Job = JobOptions;
  constexpr JobPurpose submit = JobPurpose::submit;
  const Json text = schema_of_type("string");
  // clang-format off
  return {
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
      {"here", a_text(&Job::here), "Here",
       "A folder on the cluster. The job runs as if sbatch had been called there, by the caller that is described."},
      {"caller", value_into(&JobRequest::caller, caller_schema(), caller_in), "Caller CallerVariable",
       "Variables for the job, which are never stored with it. With here, also the umask and the soft limits."},
      {"sameInputsAs", a_text_or_number(&Job::same_inputs_as), "SameInputsAs",
       "An earlier job whose uploaded inputs this one gets too.", submit},
      {"in", some_texts(&JobRequest::files), "", "Names of files that the job waits for. PUT each under files/."},
      {"inArchives", some_texts(&JobRequest::archives), "", "The same for tar archives, which are unpacked."},
      {"inManifest", a_text(&JobRequest::manifest), "",
       "The same for a list of inputs and their digests. The answer to its PUT says which contents to send."},
      {"data", some_texts(&Job::data), "Data",
       "Data sets that the job gets links to, each as NAME=ID. A new one is brought by the manifest."},
      {"each", value_into(&Job::table, table_schema(), table_in), "Each",
       "A table, as CSV or as a list of objects. Each row becomes an element, with its columns as variables."},
      {"mends", a_text_or_number(&Job::mends), "Mends",
       "An array whose unfinished elements this array's elements take the place of.", submit},
      {"inputDigest", a_text(&JobRequest::input_digest), "",
       "Any digest of those files' contents, so that an Idempotency-Key covers them."},
      {"awaitConfirmation", a_flag(&JobRequest::awaits_confirmation), "",
       "The job does not start until it is confirmed.", submit},
      {"movedFrom", a_text(&JobRequest::moved_from), "",
       "With awaitConfirmation, the job at another service whose place this one takes.", submit},
      {"contents", some_texts(&JobRequest::contents), "",
       "The SHA-256 digests of up to 100 inputs. The answer says which need not be sent.", JobPurpose::preview},
      {"askScheduler", a_flag(&JobRequest::asks_scheduler), "",
       "Also have the scheduler try the job, and refuse it if the scheduler does.", JobPurpose::preview},
      {"stdin", value_into(&JobRequest::standard_input, text, text_in), "", "The text of the job's standard input."},
      {"stdinFile", a_text(&Job::input_name), "Input", "Or else the name of a file of the job's that holds it."},
  };
  // clang-format on
}

const std::vector<JobField>& job_fields() {
  static const std::vector<JobField> fields = [] {
    std::vector<JobField> all = fields_beyond_options();
    std::ranges::transform(job_options(), std::back_inserter(all), field_for);
    return all;
  }();
  return fields;
}

bool serves(const JobField& field, JobPurpose purpose) {
  if (purpose == JobPurpose::update) return field.can_be_updated;
  if (purpose == JobPurpose::preview && field.only_for == JobPurpose::submit) return true;
  return field.only_for.value_or(purpose) == purpose;
}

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
  if (purpose == JobPurpose::rerun) may_be_on = {"login", "exclusive", "requeue", "notify"};
  if (!request.jsdl.empty()) may_be_on = {"login", "exclusive", "requeue", "notify", "hold"};
  if (!request.options.script.empty()) {
    may_be_on.clear();
    if (request.options.here.empty()) may_be_on = {"login"};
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
  const int programs = int{!job.command.empty()} + int{!job.script.empty()} + int{!request.jsdl.empty()} +
                       int{!job.wrapped_command.empty()};
  if (programs != 1) refuse(Refusal::invalid, "give exactly one of command, script, wrap and jsdl");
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

  if (purpose == JobPurpose::submit || purpose == JobPurpose::preview) require_one_program(request);
  if (!request.moved_from.empty() && !request.awaits_confirmation)
    refuse_value("movedFrom", "it goes with awaitConfirmation");
  settle_script(request);
  unwrap(request.options);
  // The document names these variables, so that a rerun cannot go without them.
  if (request.caller && request.options.here.empty() && purpose == JobPurpose::submit) {
    for (const auto& [name, value] : request.caller->variables) request.options.variables.push_back(name);
  }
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
  if (name == "HostName") return "hosts";
  return name == "JobDescription" || name == "Resources" ? "the job" : element;
}

}  // namespace besd
