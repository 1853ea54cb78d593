// Throwing an error that says what failed, and telling whether a later try may succeed.
#pragma once

#include <cerrno>
#include <stdexcept>
#include <string>
#include <system_error>

#include <fmt/format.h>

namespace besd {

template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> message, Args&&... args) {
  throw std::runtime_error(fmt::format(message, std::forward<Args>(args)...));
}

// Whether trying again later may help: the machine is short of something, or a disk or file server is away.
inline bool is_transient(const std::exception& error) {
  const auto* system = dynamic_cast<const std::system_error*>(&error);
  const int code = system != nullptr ? system->code().value() : 0;
  return code == EAGAIN || code == ENOMEM || code == ENFILE || code == EIO || code == ESTALE;
}

// Throws "what: the system's words" if a system call returned a negative result.
template <class Result>
Result checked(Result result, std::string_view what, std::string_view subject = "") {
  if (result >= 0) return result;
  const int code = errno;
  throw std::system_error(code, std::generic_category(),
                          fmt::format("{}{}{}", what, subject.empty() ? "" : " ", subject));
}

}  // namespace besd
