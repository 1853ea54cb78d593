// A parameter sweep (GFD.149): one document that stands for many jobs. The assignments of a sweep advance
// together, nested sweeps multiply, and sibling sweeps add. The jobs are counted without being made.
#include <algorithm>

#include "common/failure.h"
#include "service/formats/jsdl/jsdl.h"
#include "service/formats/jsdl/sweep_values.h"

namespace besd {

namespace {

constexpr size_t most_parameters = 200;
// No site takes so many jobs, and smaller sizes cannot overflow when they are added.
constexpr Count countless = Count{1} << 48;

struct Parameter {
  XmlPlace place;
  // For substring(): the bytes of the original text that are replaced.
  std::optional<std::pair<size_t, size_t>> span;
  size_t assignment = 0;
};

struct Sweep {
  std::vector<SweepValues> assignments;
  std::vector<Parameter> parameters;
  std::vector<Sweep> nested;
  Count jobs_for_each_value = 1;

  Count size() const {
    const Count values = assignments.front().size();
    return values > countless / jobs_for_each_value ? countless : values * jobs_for_each_value;
  }
};

struct Setting {
  const Parameter* parameter;
  const SweepValues* values;
  Count position;
};

// Says which element was at fault.
struct SweepError : std::runtime_error {
  SweepError(XmlElement at, const std::string& why) : std::runtime_error(why), element(at) {}
  XmlElement element;
};

Count size_of(const std::vector<Sweep>& siblings) {
  Count sum = 0;
  for (const Sweep& sweep : siblings) sum = std::min(countless, sum + sweep.size());
  return sum;
}

std::string text_at(XmlElement element, const XmlPlace& place) {
  return place.attribute.empty() ? element.text() : element.attribute(place.attribute).value_or("");
}

// The byte at which a character starts, counting from 0. Nothing if the text is shorter.
std::optional<size_t> byte_of_character(const std::string& text, Count number) {
  for (size_t byte = 0; byte <= text.size(); ++byte) {
    const bool starts_one = byte == text.size() || (static_cast<unsigned char>(text[byte]) & 0xC0) != 0x80;
    if (starts_one && number-- == 0) return byte;
  }
  return std::nullopt;
}

bool overlap(const Parameter& one, const Parameter& other) {
  const auto holds = [](const XmlPlace& outer, const XmlPlace& inner) {
    return outer.attribute.empty() && outer.steps.size() < inner.steps.size() &&
           std::equal(outer.steps.begin(), outer.steps.end(), inner.steps.begin());
  };
  if (holds(one.place, other.place) || holds(other.place, one.place)) return true;
  if (one.place.steps != other.place.steps || one.place.attribute != other.place.attribute) return false;
  if (!one.span || !other.span || one.span == other.span) return true;
  return one.span->first < other.span->second && other.span->first < one.span->second;
}

// Takes the numbers off the end of "substring(PATH, START[, LENGTH])", and leaves the path.
std::vector<Count> take_substring_call(std::string& match) {
  constexpr std::string_view call = "substring";
  if (match.starts_with("fn:")) match.erase(0, 3);
  const std::string_view rest = trim(std::string_view(match).substr(std::min(call.size(), match.size())));
  if (!match.starts_with(call) || !rest.starts_with('(') || !rest.ends_with(')')) return {};
  match = std::string(rest.substr(1, rest.size() - 2));
  std::vector<Count> numbers;
  while (numbers.size() < 2 && contains(match, ",")) {
    const auto number =
        parse_number<std::uint32_t>(trim(std::string_view(match).substr(match.rfind(',') + 1)));
    if (!number) break;
    numbers.insert(numbers.begin(), *number);
    match.erase(match.rfind(','));
  }
  if (numbers.empty() || numbers[0] == 0)
    fail("substring needs a path, a start of 1 or more, and perhaps a length");
  return numbers;
}

// The line that an element of a copy has in the document that was copied. 0 if `wanted` is not under `copy`.
long line_of(XmlElement wanted, XmlElement copy, XmlElement source) {
  if (copy == wanted) return source.line();
  const std::vector<XmlElement> copies = copy.children();
  const std::vector<XmlElement> sources = source.children();
  for (size_t i = 0; i < std::min(copies.size(), sources.size()); ++i) {
    if (const long line = line_of(wanted, copies[i], sources[i]); line > 0) return line;
  }
  return 0;
}

class SweepPlan {
 public:
  explicit SweepPlan(XmlElement definition)
      : original_(definition.serialise(), deepest), job_(original_.copy()) {
    for (const XmlElement child : job_.root().children()) {
      if (in_space(child, ns::sweep)) child.remove();
    }
  }

  // Throws a SweepError.
  void read() {
    for (const XmlElement child : original_.root().children()) {
      if (in_space(child, ns::sweep)) sweeps_.push_back(read_one(child, {}));
    }
  }

  Count size() const { return size_of(sweeps_); }
  XmlElement definition() const { return original_.root(); }

  JobReading job(Count number) const {
    const XmlDocument document = job_.copy();
    std::vector<Setting> settings = settings_for(number - 1);
    // From the right, so that each span is still where it was in the original text.
    std::ranges::sort(settings, std::greater(),
                      [](const Setting& setting) { return setting.parameter->span; });
    for (const Setting& setting : settings) put(document, setting);
    return read_one_job(document.root());
  }

 private:
  static constexpr int deepest = 1000;

  // `around` holds the parameters of the sweeps that this sweep is nested in.
  Sweep read_one(XmlElement element, std::vector<Parameter> around) {
    if (element.name() != "Sweep") throw SweepError(element, "expected a Sweep here");
    Sweep sweep;
    for (const XmlElement child : element.children()) {
      if (child.name() == "Assignment") read_assignment(child, sweep, around);
    }
    if (sweep.assignments.empty()) throw SweepError(element, "it needs an Assignment");
    for (const XmlElement child : element.children()) {
      if (child.name() != "Assignment") sweep.nested.push_back(read_one(child, around));
    }
    if (!sweep.nested.empty()) sweep.jobs_for_each_value = size_of(sweep.nested);
    return sweep;
  }

  void read_assignment(XmlElement assignment, Sweep& sweep, std::vector<Parameter>& around) {
    const size_t number = sweep.assignments.size();
    const size_t parameters_before = sweep.parameters.size();
    for (const XmlElement child : assignment.children()) {
      try {
        if (child.name() == "FileSweep") fail("a sweep inside a staged file is not supported");
        if (child.name() != "DocumentNode") {
          sweep.assignments.emplace_back(child);
          continue;
        }
        Parameter parameter = read_parameter(child);
        parameter.assignment = number;
        if (std::ranges::any_of(around, [&](const Parameter& other) { return overlap(parameter, other); }))
          fail("it overlaps another parameter of the same jobs");
        around.push_back(parameter);
        sweep.parameters.push_back(std::move(parameter));
      } catch (const std::runtime_error& error) {
        throw SweepError(child, error.what());
      }
    }
    if (sweep.assignments.size() != number + 1 || sweep.parameters.size() == parameters_before)
      throw SweepError(assignment, "it needs one or more DocumentNode, and exactly one function");
    if (sweep.assignments.back().size() != sweep.assignments.front().size())
      throw SweepError(assignment, "the assignments of one sweep must have equally many values");
  }

  Parameter read_parameter(XmlElement node) {
    if (++parameter_count_ > most_parameters) fail("a job may have at most {} parameters", most_parameters);
    std::map<std::string, std::string> spaces;
    for (const XmlElement binding : node.children()) {
      if (binding.name() == "NamespaceBinding")
        spaces[binding.attribute("prefix").value_or("")] = binding.attribute("ns").value_or("");
    }
    std::string match = node.child("Match").trimmed_text();
    const std::vector<Count> numbers = take_substring_call(match);
    const auto place = job_.first_match(match, spaces);
    if (!place) fail("{} matches nothing in the job", in_quotes(match));
    if (numbers.empty()) return {*place};

    const std::string text = text_at(job_.element_at(*place), *place);
    const auto start = byte_of_character(text, numbers[0] - 1);
    if (!start) fail("the substring starts past the end of {}", in_quotes(text));
    const auto end = numbers.size() > 1 ? byte_of_character(text, numbers[0] - 1 + numbers[1]) : std::nullopt;
    return {*place, std::pair(*start, end.value_or(text.size()))};
  }

  std::vector<Setting> settings_for(Count position) const {
    std::vector<Setting> settings;
    for (const std::vector<Sweep>* siblings = &sweeps_; !siblings->empty();) {
      auto sweep = siblings->begin();
      for (; position >= sweep->size(); ++sweep) position -= sweep->size();
      for (const Parameter& parameter : sweep->parameters)
        settings.push_back(
            {&parameter, &sweep->assignments[parameter.assignment], position / sweep->jobs_for_each_value});
      position %= sweep->jobs_for_each_value;
      siblings = &sweep->nested;
    }
    return settings;
  }

  static void put(const XmlDocument& document, const Setting& setting) {
    const XmlPlace& place = setting.parameter->place;
    const auto& span = setting.parameter->span;
    const XmlElement element = document.element_at(place);
    const XmlElement value = setting.values->element(setting.position);
    if (value && !span && place.attribute.empty()) return element.set_content(value);
    std::string text = setting.values->text(setting.position);
    if (span) text = text_at(element, place).replace(span->first, span->second - span->first, text);
    if (place.attribute.empty()) return element.set_text(text);
    element.set_attribute(place.attribute, text);
  }

  const XmlDocument original_;  // The sweeps' values are views of this document.
  const XmlDocument job_;       // Without the sweeps.
  std::vector<Sweep> sweeps_;
  size_t parameter_count_ = 0;
};

}  // namespace

JobReading read_sweep(XmlElement definition) {
  const auto plan = std::make_shared<SweepPlan>(definition);
  // The stored document must have its passwords masked. A password in a sweep's values could not be masked.
  const Credentials credentials = read_one_job(definition).credentials;
  JobReading reading;
  try {
    plan->read();
  } catch (const SweepError& error) {
    const bool is_unsupported = error.element.name() == "FileSweep";
    reading.findings.add(
        is_unsupported ? Finding::unsupported : Finding::invalid,
        {line_of(error.element, plan->definition(), definition), error.element.written_name()}, error.what());
    return reading;
  }
  if (plan->size() == countless) {
    reading.findings.add(Finding::invalid, {definition.child("Sweep").line(), "Sweep"},
                         "it gives more jobs than any site takes (limits.array_elements)");
    return reading;
  }
  const auto swept_job = [plan, logins = encode(credentials)](Count number) {
    JobReading job = plan->job(number);
    if (encode(job.credentials) != logins)
      job.findings.add_about("job", Finding::unsupported, "a sweep cannot change a login for staging");
    return job;
  };
  reading = swept_job(1);
  reading.sweep_size = plan->size();
  reading.swept_job = swept_job;
  return reading;
}

}  // namespace besd
