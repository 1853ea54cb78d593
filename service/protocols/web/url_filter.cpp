#include "service/protocols/web/url_filter.h"

#include "common/uri.h"
#include "service/model/activity/needs_text.h"
#include "service/model/activity/refusal.h"

namespace besd {

namespace {

// Each parameter is taken out as it is read, so whatever is left at the end is unknown.
class Parameters {
 public:
  Parameters(std::string_view query_string, size_t most) {
    for (const auto pair : words(query_string, "&")) {
      const std::string spaced = replace_all(pair, "+", " ");
      const size_t equals = spaced.find('=');
      const std::string value = equals == std::string::npos ? "" : spaced.substr(equals + 1);
      values_.emplace(percent_decoded(spaced.substr(0, equals)), percent_decoded(value));
    }
    if (values_.size() > most)
      refuse(Refusal::invalid, "the query has more than {} terms (limits.filter_terms); ask in several parts",
             most);
  }

  // An empty name is no parameter.
  Strings take_all(std::string_view name) {
    Strings found;
    if (name.empty()) return found;
    const std::string& key = known_.emplace_back(name);
    while (auto entry = values_.extract(key)) found.push_back(std::move(entry.mapped()));
    return found;
  }

  std::optional<std::string> take_one(std::string_view name) {
    const Strings given = take_all(name);
    if (given.size() > 1) refuse_value(std::string(name), "it may appear only once");
    if (given.empty()) return std::nullopt;
    return given.front();
  }

  void refuse_the_rest() const {
    if (values_.empty()) return;
    refuse(Refusal::unsupported, "unknown parameter {}; the parameters are: {}",
           in_quotes(values_.begin()->first), join(known_, ", "));
  }

 private:
  std::multimap<std::string, std::string> values_;
  Strings known_;
};

// "10-20", "10-", "-20" or "10".
void read_range(const FilterTerm& term, std::string_view text, TermValue& value) {
  const auto ends = split(text, "-");
  if (ends.size() > 2)
    refuse_value(std::string(term.parameter), in_quotes(text) + " is not an id or a range such as 10-20");
  if (!trim(ends.front()).empty()) value.parts["Start"] = ends.front();
  if (!trim(ends.back()).empty()) value.parts["End"] = ends.back();
}

void read_needs(const FilterTerm& term, std::string_view text, TermValue& value) {
  try {
    const JobSpec asked = parse_needs(text);
    value.needs = asked.needs;
    if (asked.wall_seconds) value.parts["seconds"] = std::to_string(*asked.wall_seconds);
  } catch (const std::runtime_error& error) {
    refuse_value(std::string(term.parameter), error.what());
  }
}

// `value` has the parts that came as parameters of their own.
void add_as_spelt(Filter& filter, const FilterTerm& term, const std::string& text, TermValue value) {
  switch (term.spelling) {
    case Spelling::plain:
      value.text = text;
      break;
    case Spelling::range:
      read_range(term, text, value);
      break;
    case Spelling::needs:
      read_needs(term, text, value);
      break;
    case Spelling::comma_list:
      for (const auto item : split(text, ",")) {
        value.text = item;
        add_term(filter, term, value);
      }
      return;
  }
  add_term(filter, term, std::move(value));
}

void read_term(Filter& filter, const FilterTerm& term, Parameters& parameters) {
  Strings texts = parameters.take_all(term.parameter);
  if (texts.empty() && term.implied_in_url) texts.emplace_back();

  TermValue value;
  for (const TermPart& part : term.parts) {
    const auto given = parameters.take_one(part.parameter);
    if (!given) continue;
    if (texts.empty() && !term.parameter.empty())
      refuse_value(std::string(part.parameter), fmt::format("it goes with {}", term.parameter));
    value.parts.emplace(part.name, *given);
  }
  // A term that has no parameter of its own is used if any of its parts is.
  if (texts.empty() && !value.parts.empty()) texts.emplace_back();

  for (const auto& text : texts) add_as_spelt(filter, term, text, value);
}

// Takes all the parameters that are left.
Filter filter_in(Parameters& parameters, FilterTerm::About about) {
  Filter filter{.given = true,
                .want_activities = about == FilterTerm::activities,
                .want_nodes = about == FilterTerm::nodes};
  for (const FilterTerm& term : filter_terms()) {
    if (term.about == about) read_term(filter, term, parameters);
  }
  parameters.refuse_the_rest();
  return filter;
}

}  // namespace

Filter read_url_filter(FilterTerm::About about, std::string_view query_string, size_t most_terms) {
  Parameters parameters(query_string, most_terms);
  return filter_in(parameters, about);
}

ReportQuestion read_url_report_question(std::string_view query_string, size_t most_terms) {
  Parameters parameters(query_string, most_terms);
  const auto take = [&](std::string_view name) { return parameters.take_one(name).value_or(""); };
  const ReportQuestion::Texts texts{join(parameters.take_all("by"), ","), take("per"), take("zone"),
                                    take("since"), take("until")};
  return ReportQuestion::parse(texts, filter_in(parameters, FilterTerm::activities));
}

std::map<std::string, std::string> read_url_parameters(std::string_view query_string, const Strings& names) {
  Parameters parameters(query_string, SIZE_MAX);
  std::map<std::string, std::string> values;
  for (const auto& name : names) {
    if (auto value = parameters.take_one(name)) values[name] = std::move(*value);
  }
  parameters.refuse_the_rest();
  return values;
}

Count read_url_wait(std::string_view query_string) {
  Parameters parameters(query_string, SIZE_MAX);
  const std::string text = parameters.take_one("wait").value_or("0");
  parameters.refuse_the_rest();
  const auto seconds = parse_number<Count>(text);
  if (!seconds) refuse_value("wait", in_quotes(text) + " is not a whole number of seconds");
  return *seconds;
}

}  // namespace besd
