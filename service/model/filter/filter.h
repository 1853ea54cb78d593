// A filter as plain data. Every protocol builds a filter from the terms of terms.h.
#pragma once

#include "service/model/filter/activity_query.h"
#include "service/model/placement/rank.h"

namespace besd {

struct Filter {
  // With only activity terms no nodes are listed, and the other way round, unless the request says otherwise.
  bool lists_activities() const { return want_activities.value_or(has_activity_terms || !has_node_terms); }
  bool lists_nodes() const { return want_nodes.value_or(has_node_terms || !has_activity_terms); }

  bool given = false;  // False if the request had no filter at all.
  std::optional<bool> want_activities;
  std::optional<bool> want_nodes;
  bool has_activity_terms = false;
  bool has_node_terms = false;

  ActivityQuery activities;
  Arrangement arrangement;
  bool own_accounts = false;
  bool own_owner = false;
  bool summaries = false;
  bool with_requests = false;  // In each summary.
  MaybeCount limit;
  Count wait_seconds = 0;
  // While changes are being paged: the latest change when the first page was read.
  std::optional<std::int64_t> change_mark;

  // A short hostlist can stand for many names, so `nodes` gets the names only while the filter is being
  // answered.
  Strings node_hostlists;
  size_t node_names_given = 0;  // Repeats included.
  NodeQuery nodes;
  std::optional<Requirements> fits;
  MaybeCount fits_for_seconds;
  Policy rank = Policy::scheduler;
  std::optional<ActivityId> why;  // The waiting activity to give a verdict on.
  bool partitions = false;
  std::optional<Time> at;
  std::optional<Duration> history;
  std::optional<Duration> cluster_history;

  bool has_sort = false;
  Strings single_terms_seen;
};

}  // namespace besd
