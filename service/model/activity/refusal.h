#pragma once

#include <stdexcept>

#include <fmt/core.h>

#include "common/text.h"

namespace besd {

// Why a request, or one item of it, was not carried out. Each kind is one fault or HTTP status.
class Refusal : public std::runtime_error {
 public:
  enum Kind {
    not_authorized,
    not_accepting,
    unsupported,
    invalid,
    unknown_activity,
    wrong_state,
    eventually,
    unavailable
  };

  // The subjects are the features or elements that the refusal is about.
  Refusal(Kind kind, const std::string& message, Strings subjects = {})
      : std::runtime_error(message), kind_(kind), subjects_(std::move(subjects)) {}

  Kind kind() const { return kind_; }
  const Strings& subjects() const { return subjects_; }

 private:
  Kind kind_;
  Strings subjects_;
};

template <class... Args>
[[noreturn]] void refuse(Refusal::Kind kind, fmt::format_string<Args...> message, Args&&... args) {
  throw Refusal(kind, fmt::format(message, std::forward<Args>(args)...));
}

[[noreturn]] inline void refuse_value(const std::string& element, std::string_view problem) {
  throw Refusal(Refusal::invalid, fmt::format("{}: {}", element, problem), {element});
}

}  // namespace besd
