#include "service/protocols/http/handshake_queue.h"

#include <utility>

#include <boost/asio/post.hpp>

namespace besd {

// A little longer than bes-agent waits for its handshake.
constexpr Duration overdue_after = 550ms;

void HandshakeQueue::add_first_step(Step step, SteadyTime came) {
  first_steps_.push_back({std::move(step), came});
  ask_for_turn();
}

void HandshakeQueue::add_later_step(Step step) {
  later_steps_.push_back(std::move(step));
  ask_for_turn();
}

void HandshakeQueue::ask_for_turn() {
  if (!std::exchange(has_turn_, true)) boost::asio::post(context_, [this] { take_turn(); });
}

void HandshakeQueue::take_turn() {
  has_turn_ = false;
  if (!later_steps_.empty()) {
    const Step step = std::move(later_steps_.front());
    later_steps_.pop_front();
    step();
  } else {
    take_first_step();
  }
  if (!later_steps_.empty() || !first_steps_.empty()) ask_for_turn();
}

void HandshakeQueue::take_first_step() {
  const bool is_overdue = steady_now() - first_steps_.front().came > overdue_after;
  const bool takes_oldest = is_overdue && is_turn_of_overdue_;
  const Step step = std::move(takes_oldest ? first_steps_.front().step : first_steps_.back().step);
  if (takes_oldest) {
    first_steps_.pop_front();
  } else {
    first_steps_.pop_back();
  }
  if (step()) is_turn_of_overdue_ = !takes_oldest;
}

}  // namespace besd
