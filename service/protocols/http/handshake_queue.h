// A handshake costs as much as dozens of requests, and every agent connects at once after a restart. So a
// network thread takes one step of one handshake at a time, and serves its other connections in between.
//
// No client waits long behind such a rush. The newest handshake goes first, and an agent that is not answered
// at once hangs up and comes back later. So whoever is still waiting after that is no agent, and such overdue
// handshakes get every second turn.
#pragma once

#include <deque>
#include <functional>

#include <boost/asio/io_context.hpp>

#include "common/clock.h"

namespace besd {

// Only the thread of the queue's io_context uses the queue.
class HandshakeQueue {
 public:
  // A step gives false if it had nothing to do, because its client has gone.
  using Step = std::function<bool()>;

  explicit HandshakeQueue(boost::asio::io_context& context) : context_(context) {}

  void add_first_step(Step step, SteadyTime came);
  // A handshake that has begun goes before any new handshake.
  void add_later_step(Step step);

 private:
  struct Waiting {
    Step step;
    SteadyTime came;
  };

  void ask_for_turn();
  void take_turn();
  void take_first_step();

  boost::asio::io_context& context_;
  std::deque<Step> later_steps_;
  std::deque<Waiting> first_steps_;
  bool has_turn_ = false;
  bool is_turn_of_overdue_ = false;
};

}  // namespace besd
