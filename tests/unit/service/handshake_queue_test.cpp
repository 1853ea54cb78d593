#include "service/protocols/http/handshake_queue.h"

#include <boost/asio/post.hpp>

#include "tests/unit/support/unit.h"

TEST(people_go_first_and_requests_are_served_between_handshakes) {
  boost::asio::io_context context;
  HandshakeQueue queue(context);
  Strings done;
  const auto add = [&](HandshakeQueue::Rank rank, const std::string& name) {
    queue.add(rank, [&done, name] { done.push_back(name); });
  };
  add(HandshakeQueue::newly_come, "older");
  add(HandshakeQueue::newly_come, "newer");
  add(HandshakeQueue::half_done, "half-done");
  add(HandshakeQueue::of_a_person, "person");
  boost::asio::post(context, [&] { done.emplace_back("request"); });
  context.run();
  CHECK_TEXT(join(done, " "), "person request half-done newer older");

  add(HandshakeQueue::newly_come, "later");
  context.restart();
  context.run();
  CHECK_TEXT(done.back(), "later");
}
