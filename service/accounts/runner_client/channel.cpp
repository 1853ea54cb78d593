#include "service/accounts/runner_client/channel.h"

#include <cstring>

#include <sys/socket.h>
#include <unistd.h>

#include "common/failure.h"

namespace besd {

namespace {

constexpr size_t most_descriptors = 3;
constexpr std::uint32_t longest_message = 256 << 20;

// The message's length, with room for the descriptors that travel beside the length.
struct Preamble {
  std::uint32_t size = 0;
  iovec data{&size, sizeof size};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(most_descriptors * sizeof(int))> control{};
  msghdr header{
      .msg_iov = &data, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
};

std::vector<Descriptor> take_descriptors(const msghdr& header) {
  std::vector<Descriptor> descriptors;
  const cmsghdr* rights = CMSG_FIRSTHDR(&header);
  if (rights == nullptr) return descriptors;
  std::vector<int> numbers((rights->cmsg_len - CMSG_LEN(0)) / sizeof(int));
  std::memcpy(numbers.data(), CMSG_DATA(rights), numbers.size() * sizeof(int));
  for (const int number : numbers) descriptors.emplace_back(number);
  return descriptors;
}

std::string receive_exactly(int socket, size_t size) {
  std::string bytes(size, '\0');
  size_t filled = 0;
  while (filled < size) {
    const ssize_t count = TEMP_FAILURE_RETRY(recv(socket, &bytes[filled], size - filled, MSG_WAITALL));
    if (count <= 0) fail("bes-runner's answer was cut short");
    filled += count;
  }
  return bytes;
}

}  // namespace

void send_message(int socket, const Json& body, const std::vector<int>& descriptors) {
  const std::string bytes = pack(body);
  Preamble preamble{static_cast<std::uint32_t>(bytes.size())};
  const size_t attached = descriptors.size() * sizeof(int);
  preamble.header.msg_controllen = attached > 0 ? CMSG_SPACE(attached) : 0;
  if (cmsghdr* rights = CMSG_FIRSTHDR(&preamble.header)) {
    *rights = {.cmsg_len = CMSG_LEN(attached), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    std::memcpy(CMSG_DATA(rights), descriptors.data(), attached);
  }
  checked(TEMP_FAILURE_RETRY(sendmsg(socket, &preamble.header, MSG_NOSIGNAL)), "cannot reach bes-runner");
  write_all(socket, bytes);
}

Message receive_message(int socket) {
  Preamble preamble;
  const ssize_t got = TEMP_FAILURE_RETRY(recvmsg(socket, &preamble.header, MSG_WAITALL | MSG_CMSG_CLOEXEC));
  Message message;
  // The descriptors are owned before any check, so that a refused message still closes its descriptors.
  if (got > 0) message.descriptors = take_descriptors(preamble.header);
  if (got != sizeof preamble.size || preamble.size > longest_message) fail("bes-runner did not answer");
  const std::string bytes = receive_exactly(socket, preamble.size);
  message.body = parse_shallow(bytes, Json::input_format_t::cbor);
  if (!message.body.is_object()) fail("bes-runner's answer is malformed");
  return message;
}

}  // namespace besd
