// The file notices.db: the notices that wait to be sent, and the keys of those that have been. A restore
// leaves the file alone, so nothing is said twice. One thread uses an Outbox at a time.
#pragma once

#include <memory>

#include "common/json.h"
#include "service/core/notices/settings.h"

namespace besd {

class Connection;

enum class Channel { mail, program };
template <>
inline constexpr auto names_of<Channel> = std::to_array<std::string_view>({"sendmail", "program"});

// One thing to tell one user.
struct Notice {
  std::string key;  // No second notice with this key is ever sent.
  NoticeEvent event = NoticeEvent::wasting;
  std::string user;
  std::string subject;
  std::string text;
  Json activities = Json::array();
  // Of a cancel. Such notices have a daily limit of their own, so that other notices cannot put a cancel off.
  bool is_warning = false;
};

// The notices that go out together, since they wait for the same user, event and channel.
struct NoticeBatch {
  Channel channel = Channel::mail;
  std::string user;
  NoticeEvent event = NoticeEvent::wasting;
  bool is_warning = false;
  std::int64_t count = 0;
  std::int64_t last_row = 0;
  std::int64_t sent_in_a_day = 0;  // Messages, before this one.
};

// How far the search for things to tell has come.
struct NoticeProgress {
  Time began;         // Nothing that happened earlier is told.
  std::string epoch;  // Of the store, whose changes are counted anew after a restore.
  std::int64_t change = 0;
  Time digest_until;

  bool operator==(const NoticeProgress&) const = default;
};

class Outbox {
 public:
  // Makes the file if it is missing. With no file, the outbox is only in memory.
  Outbox(const Path& file, Time now);
  ~Outbox();

  NoticeProgress progress() const;
  bool knows(const std::string& key) const;
  // These two are about all keys that begin so. A notice counts as sent once the last channel has sent it.
  std::optional<Time> first_sent(const std::string& start_of_key, Time since) const;
  bool has_waiting(const std::string& start_of_key) const;
  std::int64_t waiting() const;
  // The longest waiting first.
  std::vector<NoticeBatch> batches(Time now) const;
  NoticeBatch first_part_of(NoticeBatch batch, std::int64_t most) const;
  std::vector<Notice> first_notices_of(const NoticeBatch& batch, std::int64_t most) const;

  // In one commit. A key that is known is passed over.
  void add(const std::vector<Notice>& notices, const std::vector<Channel>& channels,
           const NoticeProgress& progress, Time now);
  void note_sent(const NoticeBatch& batch, Time now);
  // Gives how many notices had waited for too long, or for a channel that is gone.
  std::int64_t drop_old(const std::vector<Channel>& channels, Time now);

 private:
  const std::unique_ptr<Connection> connection_;
};

}  // namespace besd
