#include "common/socket_login.h"

#include "common/client/https_client.h"
#include "common/failure.h"
#include "common/hmac.h"
#include "common/unix_socket.h"

namespace besd {

std::string socket_credential(std::string_view answer, const X509* server) {
  const size_t key_start = answer.rfind('.') + 1;
  return fmt::format("{}{}", answer.substr(0, key_start),
                     hmac_hex(answer.substr(key_start), fingerprint_of(server)));
}

std::string ask_login_socket(const Path& socket) {
  try {
    const std::string answer = read_all(connect_to_socket(socket, 30s).get());
    if (split(answer, ".").size() != 3 || printable(answer) != answer)
      fail("{} is not besd's login socket", socket.string());
    return answer;
  } catch (const std::system_error& error) {
    throw Unreachable(
        fmt::format("{}; besd may be stopped. That socket is only on the head node, so on any other machine "
                    "run: bes login HEAD-NODE",
                    error.what()));
  }
}

}  // namespace besd
