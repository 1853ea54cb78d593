// A handshake costs as much as dozens of requests, and every agent connects at once after a restart. So a
// network thread takes one step of one handshake at a time, and serves its other connections in between.
#pragma once

#include <array>
#include <deque>
#include <functional>
#include <utility>

#include <boost/asio/io_context.hpp>

namespace besd {

// Only the thread of its context uses it.
class HandshakeQueue {
 public:
  // The first goes first.
  enum Rank { of_a_person, half_done, newly_come, rank_count };

  explicit HandshakeQueue(boost::asio::io_context& context) : context_(context) {}

  void add(Rank rank, std::function<void()> step);

 private:
  void take_turn();

  boost::asio::io_context& context_;
  std::array<std::deque<std::function<void()>>, rank_count> steps_;
  bool has_turn_ = false;
};

// Judges by the protocols that the client offers. It is only a hint, and grants nothing but an earlier turn.
bool hello_is_a_persons(int socket);

}  // namespace besd
