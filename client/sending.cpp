#include "client/sending.h"

#include <unistd.h>

#include "client/commands.h"
#include "client/interrupt.h"
#include "client/output.h"
#include "common/failure.h"
#include "common/json.h"

namespace besd {

namespace {

// Nothing if the file is whole.
MaybeCount bytes_received(RemoteService& service, const std::string& id, const std::string& name,
                          Count size) {
  const HttpStreams nothing{.send = [](char* /*buffer*/, size_t /*room*/) { return size_t{0}; }};
  const Json answer = parse_json(
      service.transfer(id, name, "", {fmt::format("Content-Range: bytes */{}", size)}, nothing).body);
  if (answer.value("complete", false)) return std::nullopt;
  return answer.at("size").get<Count>();
}

}  // namespace

std::optional<Strings> send_file(RemoteService& service, const std::string& id, const Outgoing& file) {
  const Count size = checked(lseek(file.descriptor, 0, SEEK_END), "cannot read", file.label);
  bool has_begun = file.may_have_begun;
  Count offset = 0;
  Count furthest = 0;
  std::optional<Strings> missing;
  const auto read_next = [&](char* buffer, size_t room) -> size_t {
    throw_if_interrupted();
    const size_t wanted = std::min<Count>(room, size - offset);
    if (pread(file.descriptor, buffer, wanted, static_cast<off_t>(offset)) != static_cast<ssize_t>(wanted))
      fail("{} changed while it was being sent; submit again once nothing writes to it", file.label);
    offset += wanted;
    if (offset == size && file.check) file.check();
    if (offset < size && !file.label.empty()) show_progress("sent", file.label, offset, size);
    return wanted;
  };
  const auto send_rest = [&] {
    const MaybeCount received =
        std::exchange(has_begun, true) ? bytes_received(service, id, file.name, size) : 0;
    if (!received) return;
    // At least one byte goes, since only a last piece completes the file.
    offset = std::min(*received, size - std::min<Count>(size, 1));
    furthest = std::max(furthest, offset);
    const Strings range =
        size > 0 ? Strings{fmt::format("Content-Range: bytes {}-{}/{}", offset, size - 1, size)} : Strings{};
    const Json answer =
        parse_json(service.transfer(id, file.name, file.query, range, {size - offset, read_next}).body);
    if (answer.contains("missing")) missing = answer["missing"].get<Strings>();
  };
  with_retries(send_rest, [&] { return furthest; });
  if (!file.label.empty()) show_progress("sent", file.label, size, size);
  return missing;
}

}  // namespace besd
