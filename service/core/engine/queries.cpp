#include "service/core/engine/queries.h"

#include <algorithm>

#include "common/accounts.h"

namespace besd {

NodeView FilterAnswer::resource(size_t index) const {
  if (!groups.empty()) return view_of(groups[index], node_query, now);
  NodeView view = view_of(*nodes[index], node_query, now);
  if (view.status && visible_activities) {
    std::erase_if(view.status->activities,
                  [&visible = *visible_activities](ActivityId id) { return !visible.contains(id); });
  }
  return view;
}

MaybeCount FilterAnswer::resource_stamp(size_t index) const {
  if (!groups.empty() || node_query.per_processor || visible_activities) return std::nullopt;
  return nodes[index]->version * 4 + (nodes[index]->stale(now) ? 2 : 0) + (node_query.status ? 1 : 0);
}

bool Queries::private_listing() const {
  return parts_.settings.listing == Listing::own ||
         (parts_.settings.listing == Listing::automatic && parts_.backend.keeps_jobs_private());
}

Activity Queries::permitted(const Caller& caller, Action action, const StoreReader& store,
                            ActivityId id) const {
  Activity activity = find_activity(store, id);
  authorize(caller, action, activity, private_listing());
  return activity;
}

FilterAnswer Queries::filter(const Caller& caller, Filter filter) const {
  authorize(caller, Action::list);
  ActivityQuery& query = filter.activities;
  if (filter.own_owner) query.owner_keys.push_back(caller.owner.key());
  if (filter.own_accounts)
    query.accounts.insert(query.accounts.end(), caller.accounts.begin(), caller.accounts.end());
  if (scope_of(caller, Action::list, private_listing()) == Scope::own) query.visible_keys = caller.own_keys();

  FilterAnswer answer{.now = current_time(),
                      .store = parts_.store.read(),
                      .summaries = filter.summaries,
                      .snapshot = parts_.nodes.snapshot()};
  answer.scheduler = parts_.backend.contact();
  answer.total_nodes = answer.snapshot->size();
  answer.accepting = answer.store->accepting();
  answer.last_change = answer.store->last_change();
  answer.total_activities = answer.store->total(query.visible_keys);
  answer.cluster = view_of_cluster(*answer.snapshot, filter.nodes, answer.now);
  answer.cluster.name = host_name();
  if (filter.lists_activities()) list_activities(filter, answer);
  if (filter.lists_nodes() || filter.fits) list_nodes(filter, answer);
  enforce_size(filter, answer);
  if (answer.activities.empty() || !answer.summaries) answer.store.reset();
  return answer;
}

void Queries::list_activities(const Filter& filter, FilterAnswer& answer) const {
  const ActivityQuery& query = filter.activities;
  if (query.changed_after > answer.last_change) {
    refuse_value(
        "ChangedAfter",
        "the cursor is ahead of this store, which may have been restored from a backup; start again from 0");
  }
  const std::int64_t mark = filter.change_mark.value_or(answer.last_change);
  answer.change_cursor = std::to_string(mark);
  if (filter.limit == 0U) {
    answer.matched_activities = answer.store->count(query);
    // Nothing was listed, so a follower must not move on.
    if (query.changed_after) answer.change_cursor = std::to_string(*query.changed_after);
    return;
  }
  const Count page = std::min<Count>(filter.limit.value_or(unbounded), parts_.settings.most_listed + 1);
  answer.activities = answer.store->find(query, page + 1);
  if (!filter.limit) answer.matched_activities = answer.activities.size();
  if (answer.activities.size() <= page) return;
  answer.activities.pop_back();
  answer.next_cursor = std::to_string(answer.activities.back().id);
  if (query.changed_after) {
    // Either cursor alone leads through the remaining pages and then back to the mark, so an
    // activity that changes behind the pages already read is not missed.
    answer.next_cursor = fmt::format("{}.{}", answer.activities.back().id, mark);
    answer.change_cursor = fmt::format("{}.{}.{}", *query.changed_after, answer.activities.back().id, mark);
  }
}

void Queries::list_nodes(const Filter& filter, FilterAnswer& answer) const {
  const bool unheard = answer.scheduler && !answer.scheduler->polled_at;
  if (unheard && (answer.snapshot->empty() || filter.fits ||
                  filter.nodes.compaction.value_or(Compaction::all) != Compaction::all)) {
    constexpr const char* why =
        "the scheduler has not answered since the service started, so its nodes are not known; try again "
        "later";
    if (filter.given) throw Refusal(Refusal::unavailable, why);
    answer.list_omitted = why;
    return;
  }
  answer.node_query = filter.nodes;
  Nodes nodes = select_nodes(*answer.snapshot, filter.nodes);
  if (filter.fits) {
    Fit fit = find_fit(parts_.backend.with_defaults(*filter.fits), nodes);
    answer.verdict = std::move(fit.verdict);
    nodes = std::move(fit.nodes);
    rank_nodes(nodes, filter.rank, answer.now);
  }
  answer.matched_nodes = nodes.size();
  if (!filter.lists_nodes()) return;
  if (filter.nodes.compaction) {
    answer.groups = group_nodes(nodes);
    return;
  }
  answer.nodes = std::move(nodes);
  if (filter.nodes.status && !filter.activities.visible_keys.empty()) {
    auto& visible = answer.visible_activities.emplace();
    for (const auto& own : answer.store->find(
             {.visible_keys = filter.activities.visible_keys, .states = {State::pending, State::running}},
             unbounded))
      visible.insert(own.id);
  }
}

void Queries::enforce_size(const Filter& filter, FilterAnswer& answer) const {
  size_t entries = answer.activities.size() + answer.resource_count();
  for (const Node* node : answer.nodes) {
    if (filter.nodes.per_processor && node->measured(answer.now)) entries += node->sample->processors.size();
  }
  if (entries <= static_cast<size_t>(parts_.settings.most_listed)) return;
  const std::string advice = fmt::format(
      "the answer would have more than {} entries (limits.listed_entries); narrow it with more terms, page "
      "with besd:Limit and besd:After, "
      "or group the nodes with hpcp-af:CompactResources",
      parts_.settings.most_listed);
  if (filter.given) throw Refusal(Refusal::invalid, advice);
  answer.list_omitted = advice;
  answer.activities.clear();
  answer.nodes.clear();
  answer.matched_activities = answer.total_activities;
  answer.next_cursor.reset();
}

std::optional<Time> Queries::wait_until(const Filter& filter, const FilterAnswer& answer,
                                        Time asked_at) const {
  const Time deadline =
      asked_at + one_second * static_cast<Time>(
                                  std::min<Count>(filter.wait_seconds, parts_.settings.longest_wait_seconds));
  const bool has_news =
      !answer.activities.empty() || answer.matched_activities.value_or(0) > 0 || filter.change_mark;
  if (filter.wait_seconds == 0 || has_news || answer.now >= deadline || engine_.changes().closed())
    return std::nullopt;
  return deadline;
}

}  // namespace besd
