#include "common/json.h"
#include "dynattrs/report/report.h"
#include "service/core/history/frame_sums.h"
#include "service/core/history/frames.h"

namespace besd {

namespace {

constexpr Duration texts_known_for = 1h;

// The next frame can be a little late, which is no gap.
Duration longest_wait(const HistorySettings& settings) { return settings.step * 3 / 2 + 500ms; }

std::string reason_text(const NodeReason& reason) {
  Json json{{"text", reason.text}, {"by", reason.by}};
  if (reason.since) json["since"] = to_milliseconds(*reason.since);
  return json_text(json);
}

bool remove_frames(Connection& connection, const std::string& condition, const SqlValues& values) {
  std::vector<std::int64_t> frames;
  for (Rows rows =
           connection.query("SELECT id FROM frame WHERE " + condition + " ORDER BY time LIMIT 8", values);
       rows.next();)
    frames.push_back(rows.number(0));
  for (const std::int64_t frame : frames) {
    connection.run("DELETE FROM shard WHERE id >= ? AND id < ?",
                   {frame << shard_bits, (frame + 1) << shard_bits});
    connection.run("DELETE FROM frame WHERE id = ?", {frame});
  }
  return !frames.empty();
}

void remove_unused_texts(Connection& connection) {
  connection.run("DELETE FROM text WHERE last_used < (SELECT min(time) FROM frame) - ?",
                 {2 * texts_known_for.count()});
}

// One node, whose huge inventory changes all the time, must not crowd out the past of the other nodes.
std::string inventory_text(const Inventory& inventory) {
  constexpr size_t longest = 8192;
  std::string text = write_report({inventory});
  if (text.size() <= longest) return text;
  return write_report(
      {Inventory{.processors = inventory.processors, .memory_bytes = inventory.memory_bytes}});
}

}  // namespace

bool FrameWriter::is_due(Time now) const {
  return !last_time_ ||
         now.time_since_epoch() / settings_.step != last_time_->time_since_epoch() / settings_.step;
}

void FrameWriter::add(const Snapshot& nodes, Time now, SteadyTime steady, bool knows_allocations) {
  file_.check_room();
  file_.write([&](Connection& connection) {
    begin_frame(connection, now, stored_sums_of(nodes, steady, knows_allocations));
    // Names first, so that their ids lie together and fill their shards.
    for (const auto& node : nodes) id_of_text(connection, node->name, now);
    std::map<Count, std::vector<NumberRow>> shards;
    for (const auto& node : nodes) {
      const RowTexts texts = texts_of(connection, *node, now);
      shards[texts.name / names_in_a_shard].push_back(row_of(*node, texts, steady, knows_allocations));
    }
    for (const auto& [shard, rows] : shards) {
      connection.run("INSERT INTO shard VALUES (?, CAST(? AS BLOB))",
                     {(last_frame_ << shard_bits) + static_cast<std::int64_t>(shard), pack_rows(rows)});
    }
  });
  last_time_ = now;
}

void FrameWriter::finish(Time now) {
  file_.write([&](Connection& connection) {
    if (generation_ != file_.generation()) return;
    connection.run("UPDATE frame SET until = min(until, ?) WHERE id IN (?, ?)",
                   {to_milliseconds(now), last_frame_, coarse_frame_});
  });
}

bool FrameWriter::remove_expired(Connection& connection, const FrameCutoffs& cutoffs) {
  const bool had_fine =
      remove_frames(connection, "NOT is_coarse AND time < ?", {to_milliseconds(cutoffs.fine)});
  const bool had_coarse = remove_frames(connection, "time < ?", {to_milliseconds(cutoffs.coarse)});
  if (had_coarse) remove_unused_texts(connection);
  return had_fine || had_coarse;
}

bool FrameWriter::remove_oldest(Connection& connection) {
  const bool had_any = remove_frames(connection, "id < (SELECT max(id) FROM frame)", {});
  remove_unused_texts(connection);
  return had_any;
}

void FrameWriter::begin_frame(Connection& connection, Time now, const std::string& sums) {
  const bool is_same_file = generation_ == file_.generation();
  generation_ = file_.generation();
  if (!is_same_file || std::chrono::abs(now - texts_known_since_) > texts_known_for) {
    text_ids_.clear();
    inventory_ids_.clear();
    texts_known_since_ = now;
  }

  const bool follows_last =
      is_same_file && last_time_ < now && now - last_time_.value_or(Time()) <= longest_wait(settings_);
  frames_without_a_break_ = follows_last ? frames_without_a_break_ + 1 : 1;
  const auto coarse_step_of = [this](Time time) { return time.time_since_epoch() / settings_.coarse_step; };
  // Just after a start few agents have reported, so the first frame must not stand for a whole coarse step.
  const bool is_coarse =
      frames_without_a_break_ <= 2 || coarse_step_of(now) != coarse_step_of(last_time_.value());

  const std::int64_t until = to_milliseconds(now + longest_wait(settings_));
  connection.run("INSERT INTO frame (time, until, is_coarse, sums) VALUES (?, ?, ?, ?)",
                 {to_milliseconds(now), until, is_coarse ? 1 : 0, sums});
  last_frame_ = connection.database().getLastInsertRowid();
  if (is_coarse) coarse_frame_ = last_frame_;
  connection.run("UPDATE frame SET until = ? WHERE id = ?", {until, coarse_frame_});
}

Count FrameWriter::id_of_text(Connection& connection, const std::string& text, Time now) {
  if (const auto known = text_ids_.find(text); known != text_ids_.end()) return known->second;
  // Not as one upsert, which would use up an id each time.
  std::int64_t id = connection.number("SELECT id FROM text WHERE value = ?", {text});
  if (id != 0) {
    connection.run("UPDATE text SET last_used = max(last_used, ?) WHERE id = ?", {to_milliseconds(now), id});
  } else {
    connection.run("INSERT INTO text (value, last_used) VALUES (?, ?)", {text, to_milliseconds(now)});
    id = connection.database().getLastInsertRowid();
  }
  return text_ids_[text] = id;
}

RowTexts FrameWriter::texts_of(Connection& connection, const Node& node, Time now) {
  Count& inventory = inventory_ids_[node.inventory];
  if (inventory == 0) inventory = id_of_text(connection, inventory_text(*node.inventory), now);
  RowTexts texts{.name = id_of_text(connection, node.name, now),
                 .inventory = inventory,
                 .layout = id_of_text(connection, row_layout(), now)};
  if (node.allocation && !node.allocation->reason.text.empty())
    texts.reason = id_of_text(connection, reason_text(node.allocation->reason), now);
  return texts;
}

}  // namespace besd
