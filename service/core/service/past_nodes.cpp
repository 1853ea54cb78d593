#include "service/core/service/past_nodes.h"

#include "dynattrs/model/hostlist.h"

namespace besd {

namespace {

template <class Read>
auto from_history(const ServiceParts& parts, const Read& read) {
  try {
    FrameReader reader(parts.recorder.file());
    return read(reader);
  } catch (const Refusal&) {
    throw;
  } catch (const std::exception& error) {
    refuse(Refusal::unavailable, "the history cannot be read: {}", error.what());
  }
}

void add_activities(PastNodes& past, const Filter& filter, const StoreReader& store) {
  // Each name is a search of its own, so for many names it is quicker to take all jobs that ran.
  constexpr size_t few_names = 32;
  ActivityQuery running{.visible = filter.activities.visible,
                        .times = {{TimeBasis::active, past.at, past.at + 1ms}}};
  const auto& names = filter.nodes.names;
  if (names && names->size() <= few_names) running.nodes.assign(names->begin(), names->end());
  std::unordered_map<std::string, std::vector<ActivityId>> by_node;
  for (const ActivityId id : store.find(running, unbounded)) {
    for (auto& node : expand_hostlist(store.nodes_of(id))) by_node[std::move(node)].push_back(id);
  }
  for (auto& node : past.nodes) {
    const auto found = by_node.find(node->name);
    if (found == by_node.end() || !node->allocation) continue;
    Allocation allocation = *node->allocation;
    allocation.activities = std::move(found->second);
    Node changed = *node;
    changed.allocation = std::make_shared<const Allocation>(std::move(allocation));
    node = std::make_shared<const Node>(std::move(changed));
  }
}

}  // namespace

PastNodes past_nodes(const ServiceParts& parts, const Filter& filter, const StoreReader& store) {
  if (filter.fits || filter.why || filter.partitions || filter.nodes.per_processor)
    refuse_value("At", "the history has nothing for Fits, Why, Partitions or perProcessor");
  const Time at = filter.at.value();
  // A client's clock may be a little ahead of ours.
  if (at > current_time() + 5s) refuse_value("At", format_time(at) + " is in the future");
  // A time is given to the second, and a frame of that same second is meant too.
  const Time latest = std::min(current_time(), at + 999ms);
  auto past = from_history(parts, [&](FrameReader& reader) { return reader.nodes_at(latest); });
  if (!past) {
    refuse_value("At",
                 fmt::format("nothing is recorded for {}: the service was not running or could not write its "
                             "history, or that time is no longer kept",
                             format_time(at)));
  }
  if (filter.nodes.status && !filter.nodes.compaction) add_activities(*past, filter, store);
  return std::move(*past);
}

void add_cluster_history(const ServiceParts& parts, const Filter& filter, FilterAnswer& answer) {
  const Time to = answer.at.value_or(current_time());
  const Time from = to - filter.cluster_history.value();
  answer.cluster.history =
      from_history(parts, [&](FrameReader& reader) { return reader.sums_between(from, to); });
}

void add_histories(const ServiceParts& parts, const Filter& filter, FilterAnswer& answer) {
  if (filter.nodes.compaction) refuse_value("History", "it cannot be combined with CompactResources");
  const Time to = answer.at.value_or(current_time());
  const Time from = to - filter.history.value();
  Strings names;
  for (const Node* node : answer.nodes) names.push_back(node->name);
  answer.histories = from_history(parts, [&](FrameReader& reader) {
    // Each point is a whole status, and all points are in memory at once.
    const auto most = static_cast<Count>(std::min<std::int64_t>(parts.settings.most_listed, 50'000));
    if (reader.frames_between(from, to) * names.size() > most) {
      refuse_value(
          "History",
          fmt::format("the answer would have more than {} points; name fewer nodes, or a shorter time",
                      most));
    }
    return reader.series_of(names, from, to);
  });
}

}  // namespace besd
