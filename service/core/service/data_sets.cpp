#include "service/core/service/data_sets.h"

#include "service/accounts/runner_client/runner_client.h"

namespace besd {

namespace {

std::optional<InputCache> stored_cache(const StoreReader& store, const Owner& owner,
                                       const std::string& folder) {
  for (InputCache& cache : store.caches_of(owner)) {
    if (cache.owner_folder == folder) return std::move(cache);
  }
  return std::nullopt;
}

// The caller's own, or else for an administrator anyone's. One owner may have a set in several accounts.
std::vector<DataSet> sets_called(const StoreReader& store, const Caller& caller, const std::string& id) {
  const auto is_other = [&](const DataSet& set) { return set.id != id; };
  std::vector<DataSet> sets = store.data_sets(caller.owner);
  std::erase_if(sets, is_other);
  if (sets.empty() && scope_of(caller, Action::remove_files) == Scope::all) {
    sets = store.data_sets(std::nullopt);
    std::erase_if(sets, is_other);
    if (sets.size() > 1)
      refuse(Refusal::invalid, Refusal::conflict,
             "several owners have the data {}; each must remove their own", id);
  }
  if (sets.empty())
    refuse(Refusal::invalid, Refusal::not_found, "you have no data with the id {}; bes data lists yours",
           in_quotes(id));
  return sets;
}

MaybeCount size_of_caches(const std::vector<InputCache>& caches) {
  Count bytes = 0;
  for (const InputCache& cache : caches) {
    if (!cache.bytes) return std::nullopt;
    bytes += *cache.bytes;
  }
  return bytes;
}

MaybeCount remove_for_caller(const ServiceParts& parts, const Caller& caller, const std::string& id) {
  if (id == cache_id) {
    const std::vector<InputCache> caches = parts.store.read()->caches_of(caller.owner);
    for (const InputCache& cache : caches) trim_cache(parts, cache, 0);
    return size_of_caches(caches);
  }
  MaybeCount bytes;
  const std::vector<DataSet> sets = sets_called(*parts.store.read(), caller, id);
  for (const DataSet& set : sets) {
    remove_data_set(parts, set);
    audit(caller, fmt::format("remove the data {} of {}", id, set.account));
    if (set.bytes) bytes = bytes.value_or(0) + *set.bytes;
  }
  return bytes;
}

}  // namespace

void locate_data(const ServiceParts& parts, const Activity& activity, JobSpec& spec) {
  if (spec.awaited_manifest.empty() && spec.data.empty()) return;
  const auto store = parts.store.read();
  spec.owner_folder = store->owner_folder(parts.settings.jobs_folder, activity.owner, activity.account);
  for (DataLink& link : spec.data) {
    const auto known = store->data_set(spec.owner_folder, link.id);
    link.path =
        data_path(spec.owner_folder, link.id, known ? known->name : Path(link.name).filename().native());
  }
}

Json readers_of_data(const StoreReader& store, const Owner& owner) {
  Json readers = Json::object();
  for (const DataSet& set : store.data_sets(owner)) {
    if (set.needed_by) readers[set.id] = *set.needed_by;
  }
  return readers;
}

void note_manifest(StoreWriter& store, const Job& job, const Json& answer) {
  const std::string& folder = job.spec.owner_folder;
  const Json sizes = answer.value("data", Json::object());
  for (const DataLink& link : job.spec.data) {
    auto set = store.data_set(folder, link.id);
    if (!set || !sizes.contains(link.id)) continue;
    set->state = data_state::ready;
    set->bytes = sizes[link.id].at("bytes").get<Count>();
    set->files = sizes[link.id].at("files").get<Count>();
    store.save_data_set(*set);
  }
  if (!answer.value("has_cached", false)) return;
  const Activity& activity = job.activity;
  InputCache cache = stored_cache(store, activity.owner, folder)
                         .value_or(InputCache{folder, activity.owner, activity.account});
  cache.due = current_time();
  store.save_cache(cache);
}

void remove_data_set(const ServiceParts& parts, const DataSet& set, const std::stop_token& stop) {
  parts.writer.write_and_wait([&](Transaction& transaction) {
    auto now = transaction.store.data_set(set.owner_folder, set.id);
    if (!now) return;
    if (now->needed_by)
      refuse(Refusal::invalid, Refusal::conflict, "job {} still needs the data {}; wait for it, or cancel it",
             *now->needed_by, in_quotes(set.name));
    now->state = data_state::removing;
    transaction.store.save_data_set(*now);
  });
  const Json request{{"operation", "remove-data"}, {"owner_folder", set.owner_folder}, {"id", set.id}};
  parts.runner.call(set.account, request, {}, 1h, stop);
  parts.writer.write_and_wait([&](Transaction& transaction) { transaction.store.remove_data_set(set); });
}

void trim_cache(const ServiceParts& parts, const InputCache& cache, Count most_bytes,
                const std::stop_token& stop) {
  const Duration kept_for = from_seconds(parts.settings.cache_days * 86400);
  const Json request{{"operation", "trim-cache"},
                     {"owner_folder", cache.owner_folder},
                     {"most_bytes", most_bytes},
                     {"used_since", to_milliseconds(current_time() - kept_for)}};
  const Json left = parts.runner.call(cache.account, request, {}, 1h, stop);
  InputCache trimmed = cache;
  trimmed.bytes = left.at("bytes").get<Count>();
  // At least daily, since the disk may fill meanwhile.
  trimmed.due = current_time() + std::min<Duration>(kept_for, 24h);
  parts.writer.write_and_wait([&](Transaction& transaction) {
    const auto now = stored_cache(transaction.store, cache.owner, cache.owner_folder);
    const bool has_grown = now && now->due != cache.due;
    if (has_grown) trimmed.due = now->due;
    if (trimmed.bytes == 0U && !has_grown) return transaction.store.remove_cache(cache);
    transaction.store.save_cache(trimmed);
  });
}

DataListing Service::data(const Caller& caller) const {
  authorize(caller, Action::read_contents);
  const auto store = parts_.store.read();
  const bool sees_all = scope_of(caller, Action::read_contents) == Scope::all;
  return {store->data_sets(sees_all ? std::nullopt : std::optional(caller.owner)),
          size_of_caches(store->caches_of(caller.owner))};
}

void Service::remove_data(const Caller& caller, std::string id, Reply<MaybeCount> reply) const {
  auto remove = [&parts = parts_, caller, id = std::move(id)]() -> MaybeCount {
    parts.authorize_change(caller, Action::remove_files);
    try {
      return remove_for_caller(parts, caller, id);
    } catch (const Refusal&) {
      throw;
    } catch (const std::runtime_error& error) {
      refuse(Refusal::unavailable, "the data {} cannot be removed just now: {}", in_quotes(id), error.what());
    }
  };
  answer_on<MaybeCount>(parts_.pools.files, caller, std::move(remove), std::move(reply));
}

}  // namespace besd
