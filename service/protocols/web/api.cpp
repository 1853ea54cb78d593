#include "service/protocols/web/api.h"

#include "service/formats/json/json_view.h"
#include "service/model/activity/needs_text.h"

namespace besd {

namespace {

class Parameters {
 public:
  Parameters(std::string_view query_string, size_t most) {
    for (const auto pair : words(query_string, "&")) {
      const std::string plain = replace_all(pair, "+", " ");
      const size_t equals = std::min(plain.find('='), plain.size());
      values_.emplace(percent_decoded(plain.substr(0, equals)),
                      percent_decoded(plain.substr(std::min(equals + 1, plain.size()))));
    }
    if (values_.size() > most)
      refuse(Refusal::invalid, "the query has more than {} terms (limits.filter_terms)", most);
  }

  Strings take_all(const std::string& name) {
    known_.push_back(name);
    Strings found;
    while (auto entry = values_.extract(name)) found.push_back(std::move(entry.mapped()));
    return found;
  }

  std::optional<std::string> take_one(const std::string& name) {
    const Strings found = take_all(name);
    if (found.size() > 1) refuse_value(name, "it may appear only once");
    return found.empty() ? std::nullopt : std::optional(found[0]);
  }

  // Present with no value means true.
  std::optional<bool> take_flag(const std::string& name) {
    const auto text = take_one(name);
    if (text && !text->empty() && !parse_boolean(*text)) refuse_value(name, "it must be true or false");
    return text ? std::optional(parse_boolean(*text).value_or(true)) : std::nullopt;
  }

  void add_terms(Filter& filter, std::initializer_list<std::pair<const char*, const char*>> terms) {
    for (const auto& [name, term] : terms) {
      for (const auto& value : take_all(name)) filter.add(term, value);
    }
  }

  void refuse_the_rest() const {
    if (!values_.empty())
      refuse(Refusal::unsupported, "unknown parameter {}; the parameters are: {}",
             in_quotes(values_.begin()->first), join(known_, ", "));
  }

 private:
  std::multimap<std::string, std::string> values_;
  Strings known_;
};

Requirements needs_in(std::string_view text) {
  try {
    return parse_needs(text);
  } catch (const std::runtime_error& error) {
    refuse_value("fits", error.what());
  }
}

std::optional<std::string_view> unless_blank(std::string_view text) {
  return trim(text).empty() ? std::nullopt : std::optional(text);
}

}  // namespace

Filter activity_filter(std::string_view query_string, size_t most_terms) {
  Parameters parameters(query_string, most_terms);
  Filter filter{.given = true, .want_activities = true, .want_nodes = false, .summaries = true};
  parameters.add_terms(filter, {{"userName", "UserName"},
                                {"owner", "Owner"},
                                {"name", "JobName"},
                                {"project", "JobProject"},
                                {"onNode", "OnNode"},
                                {"limit", "Limit"},
                                {"after", "After"},
                                {"changedAfter", "ChangedAfter"}});
  for (const auto& states : parameters.take_all("state")) {
    for (const auto state : split(states, ",")) filter.add("State", state);
  }
  for (const auto& range : parameters.take_all("ids")) {
    const auto ends = split(range, "-");
    if (ends.size() > 2) refuse_value("ids", in_quotes(range) + " is not an id or a range such as 10-20");
    filter.add_id_range(unless_blank(ends.front()), unless_blank(ends.back()));
  }
  const auto basis = parameters.take_one("basis");
  const auto start = parameters.take_one("start");
  const auto end = parameters.take_one("end");
  if (basis || start || end) filter.add_time_range(basis.value_or(""), start, end);
  if (const auto wait = parameters.take_one("wait")) {
    if (!filter.activities.changed_after) refuse_value("wait", "it goes with changedAfter");
    filter.set_wait(*wait);
  }
  parameters.refuse_the_rest();
  return filter;
}

Filter node_filter(std::string_view query_string, size_t most_terms) {
  Parameters parameters(query_string, most_terms);
  Filter filter{.given = true, .want_activities = false, .want_nodes = true};
  parameters.add_terms(filter, {{"name", "NodeName"}, {"trait", "Trait"}, {"compact", "CompactResources"}});
  filter.nodes.status = parameters.take_flag("status").value_or(true);
  filter.nodes.per_processor = parameters.take_flag("perProcessor").value_or(false);
  const auto rank = parameters.take_one("rank");
  if (const auto fits = parameters.take_one("fits")) filter.add_fits(needs_in(*fits), rank.value_or(""));
  if (rank && !filter.fits) refuse_value("rank", "it goes with fits");
  parameters.refuse_the_rest();
  return filter;
}

Response json_listing(const Filter& filter, const std::shared_ptr<const FilterAnswer>& answer,
                      JsonCaches& caches) {
  const bool activities = filter.lists_activities();
  const auto append_item = [answer, activities, &caches](size_t index, std::string& body) {
    if (index > 0) body += ',';
    if (activities) {
      const ListedActivity& listed = answer->activities[index];
      caches.activities.append(listed.id, listed.change, body,
                               [&] { return activity_json(find_activity(*answer->store, listed.id)); });
    } else {
      caches.nodes.append(index, answer->resource_stamp(index), body,
                          [&] { return node_json(answer->resource(index)); });
    }
  };
  Response response{.content_type = "application/json"};
  set_long_body(response, {{activities ? activities_json_opening(*answer) : nodes_json_opening(*answer),
                            activities ? answer->activities.size() : answer->resource_count(), append_item},
                           {"]}\n"}});
  return response;
}

}  // namespace besd
