// Tells people: puts what is found into the outbox, and hands the outbox to the site's mailer or program.
//
// A notice is on disk before it is sent, and is marked as soon as it has been. So none is lost, and only a
// crash between those two steps can repeat one.
#pragma once

#include <atomic>

#include "service/core/notices/finder.h"

namespace besd {

class Notifier {
 public:
  explicit Notifier(const ServiceParts& parts) : parts_(parts) {}

  // The address of the status page, for links.
  void start(const std::string& page_url);
  void stop();

  // Any thread may call these two. With `with_digest`, the last seven days are summed up as on a Monday.
  std::vector<NoticeMessage> due(bool with_digest) const;
  MaybeCount waiting() const;

 private:
  struct Retry {
    SteadyTime at;
    Duration pause{};
  };

  std::vector<Channel> channels() const;
  void make_round();
  void collect();
  void send_all();
  void send(NoticeBatch batch);

  const ServiceParts& parts_;
  const Time began_ = current_time();
  std::optional<Wording> wording_;
  ProblemLog problems_;
  std::atomic<std::int64_t> waiting_ = 0;
  std::atomic<bool> is_stopping_ = false;

  // Only the thread "notices" uses these members.
  std::optional<Outbox> outbox_;
  std::optional<NoticeFinder> finder_;
  std::map<std::pair<Channel, std::string>, Retry>
      retries_;  // By user, since one bad address must stop no other.
  // The batches that have gone out, while a full disk keeps them from being marked. Each is named by its last
  // row.
  std::set<std::pair<Channel, std::int64_t>> handed_over_;
  SteadyTime next_tidying_ = SteadyTime::min();

  std::optional<Ticker> ticker_;
};

}  // namespace besd
