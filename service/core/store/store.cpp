#include "service/core/store/store.h"

#include "service/core/store/connection.h"
#include "service/core/store/labels.h"
#include "service/core/store/schema.h"

namespace besd {

namespace {

std::vector<ActivityId> ids_in(Rows rows) {
  std::vector<ActivityId> ids;
  while (rows.next()) ids.push_back(rows.number(0));
  return ids;
}

}  // namespace

Store::Store(const Path& file) : file_(file) {
  prepare_store(file);
  writer_ = std::make_unique<StoreWriter>(file);
}

Store::~Store() = default;

std::shared_ptr<const StoreReader> Store::read() const {
  std::unique_ptr<StoreReader> reader;
  if (const std::lock_guard lock(mutex_); !idle_.empty()) {
    reader = std::move(idle_.back());
    idle_.pop_back();
  }
  if (!reader)
    reader = std::make_unique<StoreReader>(std::make_unique<Connection>(file_, SQLite::OPEN_READONLY));
  reader->connection().run("BEGIN");
  return {reader.release(), [this](StoreReader* finished) {
            constexpr size_t most_idle = 8;
            std::unique_ptr<StoreReader> owned(finished);
            const bool reusable = owned->connection().database().tryExec("COMMIT") == SQLite::OK;
            const std::lock_guard lock(mutex_);
            if (reusable && idle_.size() < most_idle) idle_.push_back(std::move(owned));
          }};
}

StoreReader::StoreReader(std::unique_ptr<Connection> connection) : connection_(std::move(connection)) {}

StoreReader::~StoreReader() = default;

std::optional<Activity> StoreReader::activity(ActivityId id) const {
  static const std::string sql =
      "SELECT change, owner, account, name, project, steps, submitted, state, phase, cancel_requested, "
      "started, "
      "ended, exit_code, reason, reason_text, nodes, local_id, scheduler_key, processors, wall_time, "
      "user_time, "
      "system_time, peak_memory FROM activity WHERE id = ?";
  Rows row = connection().query(sql, {id});
  if (!row.next()) return std::nullopt;
  return Activity{.id = id,
                  .change = row.number(0),
                  .owner = Owner::from_key(row.text(1)),
                  .account = row.text(2),
                  .name = row.text(3),
                  .project = row.text(4),
                  .steps = static_cast<unsigned>(row.number(5)),
                  .submitted = row.number(6),
                  .state = static_cast<State>(row.number(7)),
                  .phase = static_cast<Phase>(row.number(8)),
                  .cancel_requested = row.number(9) != 0,
                  .started = row.maybe_number(10),
                  .ended = row.maybe_number(11),
                  .exit_code = row.maybe_number(12),
                  .reason = {row.text(13), row.text(14)},
                  .nodes = row.text(15),
                  .local_id = row.text(16),
                  .scheduler_key = row.text(17),
                  .usage = {row.maybe_number(18), row.maybe_number(19), row.maybe_number(20),
                            row.maybe_number(21), row.maybe_number(22)}};
}

Job StoreReader::job(Activity activity) const {
  Rows row = connection().query("SELECT token, jobs_folder, spec FROM job WHERE id = ?", {activity.id});
  if (!row.next()) return {std::move(activity)};
  return {std::move(activity), row.text(0), row.text(1), decode_job_spec(row.text(2))};
}

std::optional<std::string> StoreReader::document(ActivityId id) const {
  Rows row = connection().query("SELECT document FROM job WHERE id = ?", {id});
  return row.next() ? std::optional(row.text(0)) : std::nullopt;
}

Strings StoreReader::arrived_files(ActivityId id) const {
  Strings files;
  for (Rows rows =
           connection().query("SELECT value FROM label WHERE id = ? AND kind = ?", {id, arrived_label});
       rows.next();)
    files.push_back(rows.text(0));
  return files;
}

Count StoreReader::total(const Strings& owner_keys, std::optional<State> state) const {
  const SqlValue wanted = state ? SqlValue(static_cast<int>(*state)) : SqlValue();
  if (owner_keys.empty())
    return connection().number("SELECT sum(count) FROM tally WHERE state = ifnull(?, state)", {wanted});
  Count sum = 0;
  for (const auto& key : owner_keys)
    sum += connection().number("SELECT sum(count) FROM tally WHERE owner = ? AND state = ifnull(?, state)",
                               {key, wanted});
  return sum;
}

std::vector<ActivityId> StoreReader::ended_before(Time time, size_t skip, size_t most) const {
  return ids_in(connection().query("SELECT id FROM activity WHERE ended < ? ORDER BY ended LIMIT ? OFFSET ?",
                                   {time, static_cast<std::int64_t>(most), static_cast<std::int64_t>(skip)}));
}

std::vector<ActivityId> StoreReader::awaiting_since_before(Time time) const {
  return ids_in(connection().query("SELECT id FROM activity WHERE phase = 0 AND submitted < ?", {time}));
}

std::int64_t StoreReader::last_change() const { return connection().number("SELECT change FROM service"); }

bool StoreReader::accepting() const { return connection().number("SELECT accepting FROM service") != 0; }

std::vector<StoredInventory> StoreReader::inventories() const {
  std::vector<StoredInventory> all;
  for (Rows rows = connection().query("SELECT name, source, inventory FROM node"); rows.next();) {
    all.push_back({rows.text(0), static_cast<int>(rows.number(1)), rows.text(2)});
  }
  return all;
}

}  // namespace besd
