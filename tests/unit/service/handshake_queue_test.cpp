#include "service/protocols/http/handshake_queue.h"

#include <boost/asio/post.hpp>

#include "tests/unit/support/unit.h"

TEST(the_newest_goes_first_and_requests_are_served_between_handshakes) {
  boost::asio::io_context context;
  HandshakeQueue queue(context);
  Strings done;
  const auto add = [&](HandshakeQueue::Rank rank, const std::string& name) {
    queue.add(rank, [&done, name] { done.push_back(name); });
  };
  add(HandshakeQueue::newly_come, "older");
  add(HandshakeQueue::newly_come, "newer");
  add(HandshakeQueue::half_done, "half-done");
  boost::asio::post(context, [&] { done.emplace_back("request"); });
  context.run();
  CHECK_TEXT(join(done, " "), "half-done request newer older");

  add(HandshakeQueue::newly_come, "later");
  context.restart();
  context.run();
  CHECK_TEXT(done.back(), "later");
}
