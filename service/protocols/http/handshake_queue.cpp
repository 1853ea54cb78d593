#include "service/protocols/http/handshake_queue.h"

#include <boost/asio/post.hpp>

namespace besd {

void HandshakeQueue::add(Rank rank, std::function<void()> step) {
  steps_[rank].push_back(std::move(step));
  if (!std::exchange(has_turn_, true)) boost::asio::post(context_, [this] { take_turn(); });
}

void HandshakeQueue::take_turn() {
  for (auto& steps : steps_) {
    if (steps.empty()) continue;
    const std::function<void()> step = std::move(steps.back());
    steps.pop_back();
    step();
    boost::asio::post(context_, [this] { take_turn(); });
    return;
  }
  has_turn_ = false;
}

}  // namespace besd
