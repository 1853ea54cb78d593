// A filter as plain data. SOAP and the JSON routes both build one, term by term.
#pragma once

#include "service/model/filter/activity_query.h"
#include "service/model/placement/rank.h"

namespace besd {

// Each add throws a Refusal that names the term if its value is bad.
struct Filter {
  // A term with one value, by its element's name, such as "State".
  void add(std::string_view term, std::string_view value);
  void add_id_range(std::optional<std::string_view> start, std::optional<std::string_view> end);
  void add_time_range(std::string_view basis, std::optional<std::string_view> start,
                      std::optional<std::string_view> end);
  void add_fits(Requirements needs, std::string_view rank_name);
  void set_wait(std::string_view seconds);

  bool lists_activities() const { return want_activities.value_or(has_activity_terms || !has_node_terms); }
  bool lists_nodes() const { return want_nodes.value_or(has_node_terms || !has_activity_terms); }

  bool given = false;  // False if the request had no filter at all.
  std::optional<bool> want_activities;
  std::optional<bool> want_nodes;
  bool has_activity_terms = false;
  bool has_node_terms = false;

  ActivityQuery activities;
  bool own_accounts = false;
  bool own_owner = false;
  bool summaries = false;
  MaybeCount limit;
  Count wait_seconds = 0;
  // While changes are being paged: the latest change when the first page was read.
  std::optional<std::int64_t> change_mark;

  NodeQuery nodes;
  std::optional<Requirements> fits;
  Policy rank = Policy::scheduler;
  Strings single_terms_seen;
};

}  // namespace besd
