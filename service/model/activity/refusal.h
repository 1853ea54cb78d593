// The one way in which the service says no. Each protocol turns a Refusal into its own kind of error.
#pragma once

#include <functional>
#include <stdexcept>

#include <fmt/format.h>
#include <tl/expected.hpp>

#include "service/model/activity/activity.h"

namespace besd {

// Why a request, or one of its items, was not carried out. Each kind is one fault or HTTP status.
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
    unavailable,
    internal  // A fault of our own, which has been logged.
  };

  // What HTTP has a status for, where BES has no fault of its own.
  enum Cause { unspecified, not_found, conflict, key_conflict, over_limit };

  // The subjects are the features or elements that the refusal is about.
  Refusal(Kind kind, const std::string& message, Strings subjects = {})
      : std::runtime_error(message), kind_(kind), subjects_(std::move(subjects)) {}

  // For the kinds whose cause is the state that an activity is in.
  static Refusal about(const Activity& activity, Kind kind, const std::string& message) {
    Refusal refusal(kind, message);
    refusal.activity_ = std::make_shared<const Activity>(activity);
    return refusal;
  }

  Refusal because(Cause cause) const {
    Refusal refusal = *this;
    refusal.cause_ = cause;
    return refusal;
  }

  Kind kind() const { return kind_; }
  Cause cause() const { return cause_; }
  const Strings& subjects() const { return subjects_; }
  const Activity* activity() const { return activity_.get(); }

 private:
  Kind kind_;
  Cause cause_ = unspecified;
  Strings subjects_;
  std::shared_ptr<const Activity> activity_;
};

template <class... Args>
[[noreturn]] void refuse(Refusal::Kind kind, fmt::format_string<Args...> message, Args&&... args) {
  throw Refusal(kind, fmt::format(message, std::forward<Args>(args)...));
}

template <class... Args>
[[noreturn]] void refuse(Refusal::Kind kind, Refusal::Cause cause, fmt::format_string<Args...> message,
                         Args&&... args) {
  throw Refusal(kind, fmt::format(message, std::forward<Args>(args)...)).because(cause);
}

[[noreturn]] inline void refuse_value(const std::string& element, std::string_view problem,
                                      Refusal::Cause cause = Refusal::unspecified) {
  throw Refusal(Refusal::invalid, fmt::format("{}: {}", element, problem), {element}).because(cause);
}

inline Refusal client_has_gone() { return {Refusal::unavailable, "the client has closed its connection"}; }

// A result, or why there is no result.
template <class T>
using Answer = tl::expected<T, Refusal>;

// For an operation on several things, each of which has its own answer.
template <class T>
using Answers = std::vector<Answer<T>>;

// Called exactly once, with the answer.
template <class T>
using Reply = std::function<void(Answer<T>)>;

// The result of work that has nothing else to give.
struct Done {};

// Any error but a Refusal passes through.
template <class Work>
auto answer_of(const Work& work) -> Answer<decltype(work())> {
  try {
    return work();
  } catch (const Refusal& refusal) {
    return tl::unexpected(refusal);
  }
}

// Throws the Refusal, if the answer is a Refusal.
template <class T>
T value_of(Answer<T> answer) {
  if (!answer) throw Refusal(answer.error());
  return std::move(*answer);
}

}  // namespace besd
