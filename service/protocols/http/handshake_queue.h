// A handshake costs as much as dozens of requests, and every agent connects at once after a restart. So a
// network thread takes one step of one handshake at a time, and serves its other connections in between.
//
// The newest step goes first. So a client that connects during a rush does not wait behind the agents.
#pragma once

#include <array>
#include <functional>
#include <utility>
#include <vector>

#include <boost/asio/io_context.hpp>

namespace besd {

// Only the thread of the queue's io_context uses the queue.
class HandshakeQueue {
 public:
  // A handshake that is half done goes before any new handshake.
  enum Rank { half_done, newly_come, rank_count };

  explicit HandshakeQueue(boost::asio::io_context& context) : context_(context) {}

  void add(Rank rank, std::function<void()> step);

 private:
  void take_turn();

  boost::asio::io_context& context_;
  std::array<std::vector<std::function<void()>>, rank_count> steps_;
  bool has_turn_ = false;
};

}  // namespace besd
