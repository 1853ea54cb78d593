#include "service/core/store/store.h"

#include <random>
#include <set>

#include <SQLiteCpp/Database.h>
#include <fmt/format.h>
#include <rapidcheck.h>

#include "service/core/store/schema.h"
#include "tests/unit/support/unit.h"

namespace {

constexpr int stored_count = 3000;

// Times mostly rise with the id, as real ones do, but some jobs are found late or run long.
std::vector<Job> fill(Store& store) {
  std::mt19937 random(1);
  const auto pick = [&](const char* prefix, unsigned among) {
    return fmt::format("{}{}", prefix, random() % among);
  };
  std::vector<Job> jobs;
  store.writer().begin();
  for (int i = 0; i < stored_count; ++i) {
    Job job{{.owner = {static_cast<Owner::Kind>(random() % 3), pick("o", 6)},
             .account = pick("a", 8),
             .name = pick("j", 8),
             .submitted = from_milliseconds(random() % 50 == 0 ? i / 2 : i)},
            "token"};
    if (i > 9 && random() % 2 == 0) job.activity.parent = 1 + random() % 8;
    job.activity.local_id = pick("", 12) + (random() % 2 == 0 ? pick("_", 20) : "");
    job.activity.partition = pick("r", 8) + (random() % 5 == 0 ? pick(",r", 8) : "");
    job.activity.quality_of_service = pick("q", 3);
    job.spec.projects = {pick("p", 8), pick("p", 8)};
    store.writer().insert(job, {});
    jobs.push_back(job);
  }
  std::vector<Job*> order;
  order.reserve(jobs.size());
  for (Job& job : jobs) order.push_back(&job);
  std::ranges::shuffle(order, random);
  for (Job* job : order) {
    Activity& activity = job->activity;
    const Activity before = activity;
    activity.state = static_cast<State>(random() % 5);
    if (activity.state != State::pending && random() % 9 > 0)
      activity.started = activity.submitted + Duration(random() % 20);
    if (activity.has_ended())
      activity.ended = activity.submitted + 20ms + Duration(random() % (random() % 200 == 0 ? 3000 : 30));
    if (activity.started) activity.nodes = pick("n", 8) + "," + pick("n", 8);
    store.writer().update(activity, before);
  }
  store.writer().commit();
  return jobs;
}

std::int64_t up_to(std::int64_t limit) {
  return *rc::gen::resize(100, rc::gen::inRange<std::int64_t>(0, limit));
}

ActivityQuery random_query() {
  const auto how_many = [] { return up_to(4) == 0 ? 1 + up_to(4) : 0; };
  const auto some = [&](const char* prefix) {
    Strings values(how_many());
    for (auto& value : values) value = fmt::format("{}{}", prefix, up_to(9));
    return values;
  };
  const Holdings visible =
      up_to(2) == 0 ? Holdings{.owner_keys = some("1o")} : Holdings{.accounts = some("a")};
  ActivityQuery query{some("a"), some("0o"), visible,   some("j"), some("?"),
                      some("p"), some("r"),  some("q"), some("n"), some("")};
  query.newest_first = up_to(2) == 0;
  for (auto n = how_many(); n > 0; --n)
    query.searches.push_back(std::array{"J", "A", "O", ""}.at(up_to(4)) + std::to_string(up_to(12)));
  for (auto n = how_many(); n > 0; --n) query.arrays.push_back(up_to(9));
  for (auto n = how_many(); n > 0; --n) query.states.push_back(static_cast<State>(up_to(5)));
  for (auto n = how_many(); n > 0; --n) {
    const auto first = up_to(stored_count);
    query.ids.push_back({first, first + up_to(1500)});
  }
  for (auto n = how_many(); n > 0; --n) {
    const Time start = from_milliseconds(up_to(4000));
    query.times.push_back({static_cast<TimeBasis>(up_to(3)), up_to(5) == 0 ? Time::min() : start,
                           up_to(5) == 0 ? Time::max() : start + Duration(up_to(900))});
  }
  if (how_many() > 0) query.changed_after = up_to(2 * stored_count);
  return query;
}

bool in_range(const Activity& activity, const TimeRange& range) {
  if (range.basis == TimeBasis::active)
    return activity.started && *activity.started < range.end &&
           activity.ended.value_or(Time::max()) >= range.start;
  const auto time = range.basis == TimeBasis::ended ? activity.ended : activity.submitted;
  return time && *time >= range.start && *time < range.end;
}

bool is_found_by(const Activity& activity, const std::string& search) {
  const std::string text = lower(search);
  return contains(activity.name, text) || contains(activity.account, text) ||
         contains(activity.owner.shown().value_or(""), text) || text == std::to_string(activity.id) ||
         text == split(activity.local_id, "_").front();
}

bool matches(const Job& job, const ActivityQuery& query) {
  const Activity& activity = job.activity;
  const auto any = [](const auto& wanted, const auto& test) {
    return wanted.empty() || std::ranges::any_of(wanted, test);
  };
  const auto is = [](const auto& actual) { return [actual](const auto& value) { return value == actual; }; };
  if (!any(query.partitions, [&](const std::string& name) { return contains(activity.partition, name); }))
    return false;
  if (!any(query.qualities_of_service, is(activity.quality_of_service))) return false;
  Strings names = query.names;
  for (const auto& pattern : query.name_patterns) names.push_back(replace_all(pattern, "?", "j"));
  const bool has_name = any(names, is(activity.name));
  return any(query.accounts, is(activity.account)) && any(query.owner_keys, is(activity.owner.key())) &&
         any(query.visible.owner_keys, is(activity.owner.key())) &&
         any(query.visible.accounts, is(activity.account)) && has_name &&
         any(query.searches, [&](const auto& search) { return is_found_by(activity, search); }) &&
         any(query.arrays, is(activity.parent)) &&
         any(query.local_ids, is(split(activity.local_id, "_").front())) &&
         any(query.states, is(activity.state)) && activity.change > query.changed_after.value_or(0) &&
         any(query.projects, [&](const auto& project) { return contains(job.spec.projects, project); }) &&
         any(query.nodes, [&](const auto& node) { return contains(activity.nodes, node); }) &&
         any(query.ids,
             [&](const IdRange& range) { return range.first <= activity.id && activity.id <= range.last; }) &&
         any(query.times, [&](const TimeRange& range) { return in_range(activity, range); });
}

// Whichever of the two a key does not use is the same for all.
std::pair<std::optional<std::string>, std::optional<std::int64_t>> key_of(const Activity& activity,
                                                                          SortKey key) {
  const auto number = [](std::optional<Time> time) {
    return time ? std::optional(to_milliseconds(*time)) : std::nullopt;
  };
  if (key == SortKey::name) return {activity.name, {}};
  if (key == SortKey::account) return {activity.account, {}};
  if (key == SortKey::owner) return {activity.owner.shown(), {}};
  if (key == SortKey::state) return {{}, static_cast<int>(activity.state)};
  if (key == SortKey::submitted) return {{}, number(activity.submitted)};
  if (key == SortKey::started) return {{}, number(activity.started)};
  if (key == SortKey::ended) return {{}, number(activity.ended)};
  if (key == SortKey::local_id)
    return {{}, parse_number<std::int64_t>(split(activity.local_id, "_").front())};
  if (key == SortKey::elapsed && activity.started)
    return {{}, (activity.ended.value_or(from_unix_seconds(1'000'000)) - *activity.started).count()};
  return {};
}

std::vector<ActivityId> arranged(const std::vector<Job>& jobs, const ActivityQuery& query,
                                 const Arrangement& arrangement) {
  std::set<ActivityId> rows;
  for (const Job& job : jobs) {
    const Activity& activity = job.activity;
    if (matches(job, query))
      rows.insert(arrangement.folds_arrays ? activity.parent.value_or(activity.id) : activity.id);
  }
  std::vector<ActivityId> ids(rows.begin(), rows.end());
  std::ranges::stable_sort(ids, {},
                           [&](ActivityId id) { return key_of(jobs.at(id - 1).activity, arrangement.key); });
  if (query.newest_first) std::ranges::reverse(ids);
  return ids;
}

}  // namespace

TEST(a_filter_equals_a_plain_scan_and_its_pages_join_to_the_whole) {
  const TemporaryFolder folder;
  Store store(folder.path() / "db");
  const std::vector<Job> jobs = fill(store);
  const auto reader = store.read();
  CHECK(reader->total() == stored_count && reader->activity(17) == jobs[16].activity);
  for (int round = 0; round < 2; ++round) {
    CHECK(rc::check([&] {
      ActivityQuery query = random_query();
      std::vector<ActivityId> expected;
      for (const Job& job : jobs) {
        if (matches(job, query)) expected.push_back(job.activity.id);
      }
      if (query.newest_first) std::ranges::reverse(expected);
      const auto fresh = store.read();
      RC_ASSERT(fresh->count(query) == expected.size());
      std::vector<ActivityId> joined;
      const size_t page_size = up_to(3) == 0 ? unbounded : 20 + up_to(400);
      for (auto page = fresh->find(query, page_size); !page.empty(); page = fresh->find(query, page_size)) {
        RC_ASSERT(page.size() == std::min(page_size, expected.size() - joined.size()));
        for (const ActivityId id : page) joined.push_back(query.after = id);
      }
      RC_ASSERT(joined == expected);
    }));
    // After many more changes, ChangedAfter takes its other path.
    store.writer().begin();
    for (int i = 0; i < 20'000; ++i) store.writer().touch();
    store.writer().commit();
  }
}

TEST(a_sorted_or_folded_list_equals_a_plain_sort_and_its_pages_join_to_the_whole) {
  const TemporaryFolder folder;
  Store store(folder.path() / "db");
  const std::vector<Job> jobs = fill(store);
  const auto reader = store.read();
  CHECK(rc::check([&] {
    ActivityQuery query = up_to(3) == 0 ? ActivityQuery{.newest_first = up_to(2) == 0} : random_query();
    const Arrangement arrangement{static_cast<SortKey>(up_to(names_of<SortKey>.size())), up_to(2) == 0};
    const std::vector<ActivityId> expected = arranged(jobs, query, arrangement);
    const size_t page_size = 1 + expected.size() / (1 + up_to(4));
    std::vector<ActivityId> joined;
    while (joined.size() < expected.size()) {
      RC_ASSERT(reader->count(query, arrangement) == expected.size() - joined.size());
      const auto page = reader->find(query, arrangement, page_size);
      RC_ASSERT(!page.empty());
      for (const ActivityId id : page) joined.push_back(query.after = id);
    }
    RC_ASSERT(joined == expected);
    RC_ASSERT(reader->find(query, arrangement, page_size).empty());
  }));
}

TEST(an_element_expires_with_its_array) {
  const TemporaryFolder folder;
  Store store(folder.path() / "db", 1s);
  Activity array{.account = "ann", .elements = {2, 1, 0, 0}};
  store.writer().insert(array);
  Activity element{
      .account = "ann", .parent = array.id, .state = State::finished, .ended = from_milliseconds(10)};
  store.writer().insert(element);
  CHECK(store.read()->ended_before(from_milliseconds(99), {}, 9).empty());
  const Activity before = array;
  array.ended = from_milliseconds(50);
  store.writer().update(array, before);
  CHECK(store.read()->ended_before(from_milliseconds(50), {}, 9).empty());
  CHECK(store.read()->ended_before(from_milliseconds(51), {}, 9).size() == 1);
  CHECK(store.read()->activity(element.id).value().expires == from_milliseconds(1050));
  while (store.writer().expire_some(array.id) > 0) CHECK(store.read()->has_expired(element.id));
  CHECK(store.read()->total() == 0);
}

TEST(the_store_knows_exactly_which_ids_have_expired) {
  CHECK(rc::check([] {
    const TemporaryFolder folder;
    Store store(folder.path() / "db");
    const auto ids = *rc::gen::unique<std::vector<ActivityId>>(rc::gen::inRange<ActivityId>(1, 1000));
    constexpr ActivityId count = 12;
    store.writer().begin();
    for (ActivityId id = 1; id <= count; ++id) {
      Activity activity{.account = "ann"};
      store.writer().insert(activity);
    }
    for (const ActivityId id : ids) store.writer().expire_some(id % (2 * count));
    for (ActivityId id = 1; id <= count; ++id)
      RC_ASSERT(store.writer().has_expired(id) == !store.writer().activity(id));
    RC_ASSERT(!store.writer().has_expired(count + 1));
  }));
}

TEST(a_store_of_format_1_opens_whole) {
  const TemporaryFolder folder;
  SQLite::Database(folder.path() / "db", SQLite::OPEN_READWRITE | SQLite::OPEN_CREATE)
      .exec(read_file(BESD_FIXTURES "/stores/format-1.sql"));
  const Store store(folder.path() / "db");
  const auto reader = store.read();
  CHECK(reader->total() == 3 && reader->inventories().size() == 2);
  const Job failed = reader->job(reader->activity(1).value());
  CHECK(failed.activity.state == State::failed && failed.activity.exit_code == 7 &&
        failed.activity.reason.code == "exit-code");
  CHECK(failed.activity.owner == Owner{Owner::Kind::certificate, "/O=besd/CN=admin"} &&
        failed.activity.usage.processors == 1);
  CHECK(failed.spec.arguments == Strings{"-c", "exit 7"} && failed.spec.wall_seconds == 60U &&
        failed.spec.needs.memory_per_node == 1U << 30);
  CHECK(reader->find({.projects = {"physics"}, .nodes = {"n1"}}, 9).size() == 1 &&
        reader->find_submit_key(failed.activity.owner, "k")->first == 1);
  CHECK_HAS(reader->document(1).value().text, "exit 7");
  CHECK(reader->activity(2)->state == State::cancelled && reader->activity(3)->phase == Phase::executing);
}

TEST(a_migration_keeps_the_rows_and_one_that_fails_changes_nothing) {
  const TemporaryFolder folder;
  const Path file = folder.path() / "db";
  {
    Store store(file);
    Activity activity{.account = "kept"};
    store.writer().insert(activity);
  }
  std::vector<const char*> steps(store_migrations().begin(), store_migrations().end());
  steps.push_back("DELETE FROM activity; this is not SQL");
  error_of([&] { prepare_store(file, steps); });
  CHECK_TEXT(Store(file).read()->activity(1).value().account, "kept");
  steps.back() = "ALTER TABLE activity ADD COLUMN added DEFAULT 5";
  prepare_store(file, steps);
  CHECK(SQLite::Database(file).execAndGet("SELECT added FROM activity").getInt() == 5);
  CHECK_HAS(error_of([&] { prepare_store(file); }), "newer besd");
}
