// What the store keeps, and how each released format opens.
#include <set>

#include <SQLiteCpp/Database.h>
#include <SQLiteCpp/Statement.h>
#include <fmt/format.h>

#include "service/core/store/schema.h"
#include "service/core/store/store.h"
#include "service/model/activity/activity_fields.h"
#include "service/model/use/tally.h"
#include "tests/unit/support/unit.h"

namespace {

Path restore_dump(const TemporaryFolder& folder, const std::string& name) {
  Path file = folder.path() / "db";
  SQLite::Database(file, SQLite::OPEN_READWRITE | SQLite::OPEN_CREATE)
      .exec(read_file(BESD_FIXTURES "/stores/" + name));
  return file;
}

// Each gives a value that no other field has, and that is not the default.
void set_distinct(std::string& text, int seed) { text = fmt::format("text{}", seed); }
void set_distinct(Owner& owner, int /*seed*/) { owner = {Owner::Kind::login, "ann"}; }
void set_distinct(State& state, int /*seed*/) { state = State::cancelled; }
void set_distinct(Phase& phase, int /*seed*/) { phase = Phase::staging_out; }
void set_distinct(Time& time, int seed) { time = from_milliseconds(seed); }
void set_distinct(Duration& length, int seed) { length = Duration(seed); }
template <std::integral Number>
void set_distinct(Number& number, int seed) {
  number = static_cast<Number>(seed);
}
template <class Value>
void set_distinct(std::optional<Value>& value, int seed) {
  set_distinct(value.emplace(), seed);
}

Activity with_every_field_set(int seed) {
  Activity activity;
  for_each_row(activity_fields, [&](const auto& field) {
    if (field.column != nullptr) set_distinct(field.of(activity), ++seed);
  });
  return activity;
}

ReportRow totals_in(const Store& store) {
  const Period all{Time(), from_unix_seconds(4'000'000'000)};
  Tally tally;
  store.read()->for_each_ended_run(
      all, [&](ActivityId /*id*/, std::int64_t /*payer*/, const Run& run) { tally.add(run, all); });
  return std::move(tally).row({}, all.length());
}

}  // namespace

TEST(every_field_survives_an_insert_and_an_update) {
  const TemporaryFolder folder;
  Store store(folder.path() / "db");
  Activity first = with_every_field_set(100);
  store.writer().insert(first);
  CHECK(store.read()->activity(first.id) == first);
  Activity second = with_every_field_set(200);
  second.id = first.id;
  store.writer().update(second, first);
  CHECK(store.read()->activity(first.id) == second);
}

TEST(a_store_of_format_1_gains_what_format_2_keeps) {
  const TemporaryFolder folder;
  const Store store(restore_dump(folder, "format-1.sql"));
  const auto reader = store.read();
  const Activity activity = reader->activity(1).value();
  CHECK(activity.requested ==
        Requested{.processors = 1, .memory_bytes = 1 << 30, .gpus = 0, .wall_time = 60s});
  CHECK(activity.backend == "local" && !activity.parent && activity.change == 3 &&
        reader->last_change() == 9);
  CHECK_TEXT(reader->document(1).value().media_type, jsdl_media_type);
  CHECK(reader->total({}, State::failed) == 1 && !reader->epoch().empty());
}

TEST(a_store_is_copied_before_it_is_migrated) {
  const TemporaryFolder folder;
  const Path file = restore_dump(folder, "format-1.sql");
  prepare_store(file);
  // The release that wrote it knows only the first step.
  const Path copy = file.string() + ".format-1";
  prepare_store(copy, store_migrations().first(1));
  CHECK(SQLite::Database(copy).execAndGet("SELECT count(*) FROM activity").getInt() == 3);
  CHECK_HAS(error_of([&] { prepare_store(file, store_migrations().first(1)); }), "newer besd");
}

TEST(a_store_that_cannot_be_copied_is_not_migrated) {
  const TemporaryFolder folder;
  const Path file = restore_dump(folder, "format-1.sql");
  folder.write("db.format-1/in-the-way", "");
  error_of([&] { prepare_store(file); });
  CHECK(SQLite::Database(file).execAndGet("PRAGMA user_version").getInt() == 1);
}

TEST(a_store_of_format_2_opens_whole) {
  const TemporaryFolder folder;
  const Store store(restore_dump(folder, "format-2.sql"));
  const auto reader = store.read();
  const Job element = reader->job(reader->activity(2).value());
  CHECK(element.activity.parent == 1 && element.activity.array_index == 7);
  CHECK(element.activity.backend == "slurm" && element.activity.backend_note == "one-copy");
  CHECK(element.activity.phase == Phase::executing && element.activity.requested.gpus == 2);
  CHECK(element.dependencies == std::vector<Dependency>{{1, false}});
  CHECK_TEXT(reader->document(2).value().text, reader->document(1).value().text);
  CHECK_TEXT(reader->epoch(), "0123456789abcdef0123456789abcdef");
}

TEST(a_store_of_format_3_opens_whole) {
  const TemporaryFolder folder;
  const Store store(restore_dump(folder, "format-3.sql"));
  const Usage usage = store.read()->activity(1).value().usage;
  CHECK(usage.waste == wastes_processors && usage.memory_bytes == 1 << 30 && usage.time_limit == 1h);
  CHECK(usage.processors_measured_for == 3025ms && usage.peak_memory_bytes == 2007040);
  CHECK(totals_in(store).processors_allocated == 6.05 && totals_in(store).processors_used == 2.37);
}

TEST(a_store_of_format_4_opens_whole) {
  const TemporaryFolder folder;
  const Store store(restore_dump(folder, "format-4.sql"));
  const auto reader = store.read();
  const Activity source = reader->activity(2).value();
  CHECK(source.files == files::kept && source.file_bytes == 5 && reader->job_awaiting_files_of(source) == 5);
  CHECK(reader->has_expired(1) && reader->activity(3).value().files == files::removed);
  CHECK(reader->stored_bytes(source.owner) > reader->description_size(2));
}

TEST(a_store_of_format_5_opens_whole) {
  const TemporaryFolder folder;
  const Store store(restore_dump(folder, "format-5.sql"));
  const auto reader = store.read();
  const Activity outside = reader->activity(1).value();
  CHECK(outside.partition == "main" && outside.listed.needs == "gpu:a100:1");
  CHECK(outside.listed.output == "/tmp/work/1.out" && outside.listed.error == "/tmp/work/1.err");
  const JobSpec here = reader->job(reader->activity(2).value()).spec;
  CHECK(here.submit_directory == "/tmp/work" && here.has_caller_variables && here.needs.processors == 2U);
  const auto payers = reader->payers();
  Strings partitions;
  reader->for_each_ended_run({Time(), current_time()},
                             [&](ActivityId /*id*/, std::int64_t payer, const Run& /*run*/) {
                               partitions.push_back(payers.at(payer).partition);
                             });
  CHECK(partitions == Strings{"main"});
}

TEST(a_store_of_format_6_opens_whole) {
  const TemporaryFolder folder;
  const Store store(restore_dump(folder, "format-6.sql"));
  const auto reader = store.read();
  const Activity past = reader->activity(5).value();
  CHECK(past.project == "p2" && past.quality_of_service == "normal" && past.usage.source == "accounting");
  CHECK(reader->payers().at(4).gpu_model == "a100" && reader->covered(Coverage::accounting).size() == 1);
  const ReportRow totals = totals_in(store);
  CHECK(totals.jobs == 5 && totals.gpus_allocated == 605 && totals.median_wait == 3);
}

TEST(a_store_of_format_7_opens_whole) {
  const TemporaryFolder folder;
  const Store store(restore_dump(folder, "format-7.sql"));
  const auto reader = store.read();
  const Activity mended = reader->activity(1).value();
  CHECK(mended.state == State::finished && mended.rerun_as == 4 && reader->activity(5).value().rerun_of == 3);
  CHECK(reader->activity(6).value().attempt() == 1);
  const JobSpec element = reader->job(reader->activity(3).value()).spec;
  CHECK(element.environment.at("base") == "X" && element.data.at(0).name == "genome");
}

TEST(moves_of_format_8_are_kept) {
  const TemporaryFolder folder;
  const Store store(restore_dump(folder, "format-8.sql"));
  const auto reader = store.read();
  const Activity left = reader->activity(1).value();
  CHECK(left.withdrawn && left.moved_to == "5@south" && reader->submit_key_of(left) == "k");
  const Activity copy = reader->activity(2).value();
  CHECK(copy.unconfirmed && copy.moved_from == "3@north" && copy.copy_id.size() == 32 &&
        copy.phase == Phase::awaiting_files);
}

TEST(a_job_that_waited_in_format_3_keeps_the_files_that_it_needs) {
  const TemporaryFolder folder;
  const Path file = restore_dump(folder, "format-3.sql");
  {
    SQLite::Database old(file, SQLite::OPEN_READWRITE);
    old.exec(
        "INSERT INTO activity (id, owner, account, steps, submitted, change, state, phase, cancel_requested) "
        "VALUES (2, '1ann', 'ann', 22, 1, 99, 0, 6, 0)");
    SQLite::Statement insert(
        old, "INSERT INTO job (id, token, jobs_folder, spec, document) VALUES (2, 't', '/', ?, '')");
    const std::string spec = encode(JobSpec{.handovers = {{1, "result"}}});
    insert.bind(1, spec.data(), static_cast<int>(spec.size()));
    insert.exec();
  }
  const Store store(file);
  const Activity source = store.read()->activity(1).value();
  CHECK(store.read()->job_awaiting_files_of(source) == 2 && store.read()->stored_bytes(source.owner) > 0);
  CHECK(store.read()->accounts_to_measure() == Strings{source.account});
}

TEST(jobs_from_before_there_were_totals_count_in_them) {
  const TemporaryFolder folder;
  const ReportRow totals = totals_in(Store(restore_dump(folder, "format-2.sql")));
  CHECK(totals.jobs == 1 && totals.processors_allocated == 0.007 && totals.processors_used == 0.002);
}

TEST(dependencies_and_the_media_type_are_kept_with_a_job) {
  const TemporaryFolder folder;
  Store store(folder.path() / "db");
  Job job{.activity = {.account = "ann"}, .tag = "token", .dependencies = {{5, true}, {6, false}}};
  store.writer().insert(job, {{"{}", "application/json"}});
  CHECK(store.read()->job(job.activity).dependencies == job.dependencies);
  CHECK_TEXT(store.read()->document(job.activity.id).value().media_type, "application/json");
}

TEST(a_reader_may_outlive_its_store) {
  const TemporaryFolder folder;
  auto store = std::make_unique<Store>(folder.path() / "db");
  const auto reader = store->read();
  store.reset();
  CHECK(reader->total() == 0);
}

TEST(only_a_restore_changes_the_epoch) {
  const TemporaryFolder folder;
  const auto epoch_of = [&](const char* name) { return Store(folder.path() / name).read()->epoch(); };
  const std::string first = epoch_of("db");
  back_up_store(folder.path() / "db", folder.path() / "backup");
  for (const char* name : {"restored", "restored-again"})
    std::filesystem::copy(folder.path() / "backup", folder.path() / name);
  CHECK_TEXT(epoch_of("db"), first);
  CHECK(std::set{first, epoch_of("restored"), epoch_of("restored-again"), std::string()}.size() == 4);
}
