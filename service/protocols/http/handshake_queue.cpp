#include "service/protocols/http/handshake_queue.h"

#include <boost/asio/post.hpp>
#include <sys/socket.h>

#include "common/https/tls_socket.h"

namespace besd {

void HandshakeQueue::add(Rank rank, std::function<void()> step) {
  // Of many that wait, the newest is the likeliest to have a client that is still there.
  if (rank == newly_come) {
    steps_[rank].push_front(std::move(step));
  } else {
    steps_[rank].push_back(std::move(step));
  }
  if (!std::exchange(has_turn_, true)) boost::asio::post(context_, [this] { take_turn(); });
}

void HandshakeQueue::take_turn() {
  for (auto& steps : steps_) {
    if (steps.empty()) continue;
    const std::function<void()> step = std::move(steps.front());
    steps.pop_front();
    step();
    boost::asio::post(context_, [this] { take_turn(); });
    return;
  }
  has_turn_ = false;
}

// Browsers and curl offer HTTP/2 and then HTTP/1.1. No agent does.
bool hello_is_a_persons(int socket) {
  std::array<char, 4096> buffer{};
  const ssize_t size = recv(socket, buffer.data(), buffer.size(), MSG_PEEK | MSG_DONTWAIT);
  const std::string_view hello(buffer.data(), std::max<ssize_t>(size, 0));
  return contains(hello, "\2h2\x08http/1.1") || contains(hello, "http/1.1" + std::string(hurried_protocol));
}

}  // namespace besd
