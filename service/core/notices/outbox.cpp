#include "service/core/notices/outbox.h"

#include <SQLiteCpp/Transaction.h>

#include "common/failure.h"
#include "service/core/store/connection.h"

namespace besd {

namespace {

constexpr int outbox_format = 1;
constexpr const char* outbox_tables = R"(
-- The content is JSON. It is dropped once the notice has been sent or given up.
CREATE TABLE notice (
  key TEXT NOT NULL, channel TEXT NOT NULL, user TEXT NOT NULL, event TEXT NOT NULL, is_warning INTEGER NOT NULL,
  made INTEGER NOT NULL, content TEXT, sent INTEGER, UNIQUE (key, channel));
CREATE INDEX notice_waiting ON notice (channel, user, event, is_warning) WHERE content IS NOT NULL;
CREATE INDEX notice_by_user ON notice (user, sent);
CREATE INDEX notice_by_age ON notice (made);
CREATE TABLE progress (began INTEGER, epoch TEXT, change INTEGER, digest_until INTEGER);
)";

constexpr Duration notices_tried_for = std::chrono::days(7);
constexpr Duration keys_kept_for = std::chrono::days(400);

const std::string key_begins = " WHERE key BETWEEN ?1 AND ?1 || '~' ";
const std::string in_batch =
    " WHERE content IS NOT NULL AND channel = ? AND user = ? AND event = ? AND is_warning = ? AND rowid <= ?";

SqlValues values_of(const NoticeBatch& batch) {
  return {name_of(batch.channel), batch.user, name_of(batch.event), batch.is_warning ? 1 : 0, batch.last_row};
}

}  // namespace

Outbox::Outbox(const Path& file, Time now)
    : connection_(std::make_unique<Connection>(file.empty() ? ":memory:" : file,
                                               SQLite::OPEN_READWRITE | SQLite::OPEN_CREATE)) {
  const std::int64_t format = connection_->number("PRAGMA user_version");
  if (format > outbox_format) fail("it was written by a newer besd");
  if (format == outbox_format) return;
  SQLite::Transaction transaction(connection_->database());
  connection_->database().exec(fmt::format("{} PRAGMA user_version = {}", outbox_tables, outbox_format));
  connection_->run("INSERT INTO progress VALUES (?1, '', 0, ?1)", {to_milliseconds(now)});
  transaction.commit();
}

Outbox::~Outbox() = default;

NoticeProgress Outbox::progress() const {
  Rows row = connection_->query("SELECT began, epoch, change, digest_until FROM progress");
  if (!row.next()) fail("it is damaged");
  return {from_milliseconds(row.number(0)), row.text(1), row.number(2), from_milliseconds(row.number(3))};
}

bool Outbox::knows(const std::string& key) const {
  return connection_->number("SELECT 1 FROM notice WHERE key = ?", {key}) != 0;
}

std::optional<Time> Outbox::first_sent(const std::string& start_of_key, Time since) const {
  const std::int64_t sent = connection_->number(
      "SELECT max(sent) FROM notice" + key_begins +
          "GROUP BY key HAVING count(sent) = count(*) AND max(sent) >= ?2 ORDER BY 1 LIMIT 1",
      {start_of_key, to_milliseconds(since)});
  if (sent == 0) return std::nullopt;
  return from_milliseconds(sent);
}

bool Outbox::has_waiting(const std::string& start_of_key) const {
  return connection_->number("SELECT 1 FROM notice" + key_begins + "AND +content IS NOT NULL",
                             {start_of_key}) != 0;
}

std::int64_t Outbox::waiting() const {
  return connection_->number(
      "SELECT count(*) FROM notice INDEXED BY notice_waiting WHERE content IS NOT NULL");
}

// The notices of one message have the same time of sending.
std::vector<NoticeBatch> Outbox::batches(Time now) const {
  Rows rows = connection_->query(R"(
    SELECT channel, user, event, is_warning, count(*), max(rowid),
        (SELECT count(DISTINCT event || sent) FROM notice earlier WHERE sent > ?
           AND (user, channel, is_warning) = (notice.user, notice.channel, notice.is_warning))
      FROM notice INDEXED BY notice_waiting WHERE content IS NOT NULL GROUP BY 1, 2, 3, 4 ORDER BY min(rowid))",
                                 {to_milliseconds(now - 24h)});
  std::vector<NoticeBatch> found;
  while (rows.next()) {
    found.push_back({from_name<Channel>(rows.text(0)).value(), rows.text(1),
                     from_name<NoticeEvent>(rows.text(2)).value(), rows.number(3) != 0, rows.number(4),
                     rows.number(5), rows.number(6)});
  }
  return found;
}

NoticeBatch Outbox::first_part_of(NoticeBatch batch, std::int64_t most) const {
  if (batch.count <= most) return batch;
  SqlValues values = values_of(batch);
  values.emplace_back(most - 1);
  batch.last_row =
      connection_->number("SELECT rowid FROM notice" + in_batch + " ORDER BY rowid LIMIT 1 OFFSET ?", values);
  batch.count = most;
  return batch;
}

std::vector<Notice> Outbox::first_notices_of(const NoticeBatch& batch, std::int64_t most) const {
  SqlValues values = values_of(batch);
  values.emplace_back(most);
  std::vector<Notice> notices;
  for (Rows rows = connection_->query(
           "SELECT key, content FROM notice" + in_batch + " ORDER BY rowid LIMIT ?", values);
       rows.next();) {
    const Json content = parse_json(rows.text(1));
    notices.push_back({rows.text(0), batch.event, batch.user, content.at("subject"), content.at("text"),
                       content.at("activities"), batch.is_warning});
  }
  return notices;
}

void Outbox::add(const std::vector<Notice>& notices, const std::vector<Channel>& channels,
                 const NoticeProgress& progress, Time now) {
  if (notices.empty() && progress == this->progress()) return;
  SQLite::Transaction transaction(connection_->database());
  for (const Notice& notice : notices) {
    if (knows(notice.key)) continue;
    const Json content{{"subject", notice.subject}, {"text", notice.text}, {"activities", notice.activities}};
    for (const Channel channel : channels) {
      connection_->run("INSERT INTO notice VALUES (?, ?, ?, ?, ?, ?, ?, NULL)",
                       {notice.key, name_of(channel), notice.user, name_of(notice.event),
                        notice.is_warning ? 1 : 0, to_milliseconds(now), json_text(content)});
    }
  }
  connection_->run("UPDATE progress SET epoch = ?, change = ?, digest_until = ?",
                   {progress.epoch, progress.change, to_milliseconds(progress.digest_until)});
  transaction.commit();
}

void Outbox::note_sent(const NoticeBatch& batch, Time now) {
  SqlValues values = values_of(batch);
  values.insert(values.begin(), to_milliseconds(now));
  connection_->run("UPDATE notice SET content = NULL, sent = ?" + in_batch, values);
}

std::int64_t Outbox::drop_old(const std::vector<Channel>& channels, Time now) {
  connection_->run("DELETE FROM notice WHERE made < ?", {to_milliseconds(now - keys_kept_for)});
  connection_->run(
      "UPDATE notice SET content = NULL WHERE content IS NOT NULL AND (made < ? OR channel NOT IN (?, ?))",
      {to_milliseconds(now - notices_tried_for), name_of(channels.front()), name_of(channels.back())});
  return connection_->database().getChanges();
}

}  // namespace besd
