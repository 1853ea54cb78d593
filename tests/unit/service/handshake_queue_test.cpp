#include "service/protocols/http/handshake_queue.h"

#include <boost/asio/post.hpp>

#include "tests/unit/support/unit.h"

namespace {

struct Handshakes {
  HandshakeQueue::Step step(const std::string& name) {
    return [this, name] {
      done.push_back(name);
      return !name.starts_with("gone");
    };
  }
  std::string run() {
    context.restart();
    context.run();
    return join(std::exchange(done, {}), " ");
  }

  boost::asio::io_context context;
  HandshakeQueue queue{context};
  Strings done;
};

}  // namespace

TEST(the_newest_goes_first_and_requests_are_served_between_handshakes) {
  Handshakes all;
  for (const char* name : {"oldest", "older", "newer"})
    all.queue.add_first_step(all.step(name), steady_now() + 1h);
  all.queue.add_later_step(all.step("half-done"));
  boost::asio::post(all.context, [&] { all.done.emplace_back("request"); });
  CHECK_TEXT(all.run(), "half-done request newer older oldest");

  all.queue.add_first_step(all.step("later"), steady_now());
  CHECK_TEXT(all.run(), "later");
}

TEST(an_overdue_handshake_gets_every_second_turn_and_a_client_that_has_gone_takes_none) {
  Handshakes all;
  for (const char* name : {"gone-1", "gone-2", "user-1", "user-2"})
    all.queue.add_first_step(all.step(name), steady_now() - 1s);
  for (const char* name : {"a", "b", "c", "d"}) all.queue.add_first_step(all.step(name), steady_now() + 1h);
  CHECK_TEXT(all.run(), "d gone-1 gone-2 user-1 c user-2 b a");
}
