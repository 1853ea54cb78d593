// The history file with times of our choosing, and the joining of samples to jobs.
#include <rapidcheck.h>

#include "service/core/history/frames.h"
#include "service/core/history/use_tracker.h"
#include "tests/unit/support/unit.h"

namespace {

const Time midnight = from_unix_seconds(20'000 * std::int64_t{86400});

struct RecordedCluster : TemporaryFolder {
  // The free memory of each frame is its minute, so that a test can tell which one it has read.
  void record(int first_minute, int last_minute) {
    for (int minute = first_minute; minute <= last_minute; ++minute) {
      nodes.report("n1", {Inventory{.processors = 1, .memory_bytes = 1 << 30},
                          Sample{.processors = {{0, 0.5}}, .memory_free_bytes = minute}});
      writer.add(*nodes.snapshot(), midnight + minute * 1min, steady_now(), /*knows_allocations=*/true);
    }
  }
  MaybeCount minute_shown_at(Duration time) const {
    const auto past = FrameReader(file).nodes_at(midnight + time);
    if (!past) return std::nullopt;
    return past->nodes.at(0)->totals.memory_free;
  }
  void expire(Duration fine, Duration coarse) {
    file.write([&](Connection& connection) {
      while (FrameWriter::remove_expired(connection, {midnight + fine, midnight + coarse})) {
      }
    });
  }

  HistorySettings settings{path() / "history.db"};
  NodeCache nodes{1h};
  HistoryFile file{settings};
  FrameWriter writer{file, settings};
};

struct TrackedCluster : Clock {
  TrackedCluster() { nodes.report("n1", {Inventory{.processors = 64}}); }
  Time wall() const override { return now; }

  void start(ActivityId id, std::int64_t processors, std::int64_t gibibytes) {
    Activity activity{.id = id};
    activity.phase = Phase::executing;
    activity.started = now;
    activity.nodes = "n1";
    activity.measured_as = "sEKNKTV3WPV500 7";
    activity.usage = {.processors = processors, .memory_bytes = gibibytes << 30};
    tracker.follow(activity);
  }
  void report(const std::string& node, const std::string& job) {
    now += 10min;
    tracker.take(node, {10min, false, {{.job = job, .memory_bytes = 1 << 20}}});
  }

  Time now = midnight;
  UseSettings settings;
  NodeCache nodes{1h};
  std::shared_ptr<SiteRules> rules = std::make_shared<SiteRules>();
  UseTracker tracker{settings, nodes, [this] { return rules; }, *this};
};

}  // namespace

TEST(any_rows_come_back_from_a_shard_and_damage_is_noticed) {
  CHECK(rc::check([](const std::vector<NumberRow>& rows) {
    std::string packed = pack_rows(rows);
    RC_ASSERT(unpack_rows(packed) == rows);
    packed.back() ^= 1;
    RC_ASSERT_THROWS(unpack_rows(packed));
  }));
}

TEST(a_time_between_two_frames_has_the_earlier_and_a_gap_has_none) {
  RecordedCluster cluster;
  cluster.record(1, 5);
  cluster.record(20, 21);
  CHECK(cluster.minute_shown_at(3min + 59s) == 3U && cluster.minute_shown_at(20min) == 20U);
  CHECK(!cluster.minute_shown_at(0min) && !cluster.minute_shown_at(10min) && !cluster.minute_shown_at(30min));

  const auto series = FrameReader(cluster.file).series_of({"n1"}, midnight, midnight + 21min).at("n1");
  std::string drawn;
  for (const PastStatus& point : series) drawn += point.status ? 'x' : '_';
  CHECK_TEXT(drawn, "xxxxx_xx");
}

TEST(old_minutes_give_way_to_quarter_hours_and_a_gap_stays_a_gap) {
  RecordedCluster cluster;
  cluster.record(0, 35);
  cluster.record(50, 70);
  cluster.expire(65min, 0min);
  CHECK(cluster.minute_shown_at(29min) == 15U && cluster.minute_shown_at(35min) == 30U);
  CHECK(!cluster.minute_shown_at(40min) && cluster.minute_shown_at(66min) == 66U);
  cluster.expire(65min, 30min);
  CHECK(!cluster.minute_shown_at(29min) && cluster.minute_shown_at(30min) == 30U);
}

TEST(an_inventory_takes_bounded_room_and_goes_with_its_last_frame) {
  RecordedCluster cluster;
  const auto texts_like = [&](const std::string& pattern) {
    return cluster.file.read()->number("SELECT count(*) FROM text WHERE value LIKE ?", {pattern});
  };
  cluster.nodes.report("n2", {Inventory{.processors = 2, .traits = {"modest"}}});
  cluster.nodes.report("n3", {Inventory{.processors = 3, .traits = Strings(2000, "huge")}});
  cluster.record(0, 0);
  CHECK(texts_like("%modest%") == 1 && texts_like("%huge%") == 0);
  CHECK(FrameReader(cluster.file).nodes_at(midnight).value().nodes.at(2)->inventory->processors == 3U);
  cluster.nodes.forget("n2");
  cluster.record(200, 200);
  cluster.file.write(FrameWriter::remove_oldest);
  CHECK(texts_like("%modest%") == 0 && cluster.minute_shown_at(200min) == 200U);
}

TEST(no_frame_stands_for_a_time_after_the_service_stopped) {
  RecordedCluster cluster;
  cluster.record(1, 3);
  cluster.writer.finish(midnight + 3min + 10s);
  CHECK(cluster.minute_shown_at(3min + 5s) == 3U && !cluster.minute_shown_at(3min + 15s));
}

TEST(what_a_silent_scheduler_last_said_is_not_recorded) {
  RecordedCluster cluster;
  cluster.nodes.schedule("n1", {.processors = 8}, {NodeState::draining, 3});
  for (const bool answers : {true, false}) {
    const Time at = midnight + (answers ? 0min : 1min);
    cluster.writer.add(*cluster.nodes.snapshot(), at, steady_now(), answers);
    const auto node = FrameReader(cluster.file).nodes_at(at).value().nodes.at(0);
    CHECK(node->totals.processors_configured == 8U);
    CHECK(node->totals.processors_allocated == (answers ? MaybeCount(3) : std::nullopt));
  }
}

TEST(a_job_is_known_by_either_name_and_only_on_its_own_nodes) {
  for (const char* name : {"sEKNKTV3WPV500", "7"}) {
    TrackedCluster cluster;
    cluster.start(1, 4, 8);
    cluster.report("n2", name);
    CHECK(!cluster.tracker.usage_so_far(1).value().peak_memory_bytes);
    cluster.report("n1", name);
    CHECK(cluster.tracker.usage_so_far(1).value().peak_memory_bytes == 1 << 20);
  }
}

TEST(a_time_that_no_node_could_have_given_is_unknown) {
  const TrackedCluster cluster;
  for (const Duration noted : {Duration(64h), Duration(9999h)}) {
    Activity activity{.nodes = "n1", .usage = {.wall_time = 1h, .user_time = noted}};
    cluster.tracker.complete_usage(activity);
    CHECK(activity.usage.user_time.has_value() == (noted == 64h));
  }
}

TEST(memory_that_comes_with_a_whole_node_or_by_default_is_not_wasted) {
  TrackedCluster cluster;
  cluster.rules->default_memory_per_processor = Count{2} << 30;
  cluster.start(1, 64, 512);
  cluster.start(2, 4, 8);
  cluster.start(3, 4, 64);
  cluster.report("n1", "7");
  CHECK(cluster.tracker.running_wasters(wastes_memory) == std::vector<ActivityId>{3});
}
