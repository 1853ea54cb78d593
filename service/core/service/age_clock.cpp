#include "service/core/service/age_clock.h"

#include "common/log.h"
#include "common/text.h"

namespace besd {

namespace {

// The two clocks are not read at the same instant.
constexpr Duration smallest_step = 1s;
constexpr size_t most_steps = 100;
// After a crash, the time since the last save counts as a step too.
constexpr Duration saved_every = 1min;

}  // namespace

AgeClock::AgeClock(const Clock& clock, Path file, std::optional<Time> last_known, Duration longest_age)
    : clock_(clock),
      file_(std::move(file)),
      longest_age_(longest_age),
      wall_(last_known.value_or(clock.wall())),
      steady_(clock.steady()) {
  load();
}

Time AgeClock::cutoff(Duration age) {
  advance();
  Time believed = wall_;
  for (const Step& step : steps_) {
    if (step.run_since < age) believed -= step.size;
  }
  return believed - age;
}

void AgeClock::advance() {
  const auto run = std::chrono::floor<Duration>(clock_.steady() - steady_);
  const Time wall = clock_.wall();
  const Duration jump = wall - wall_ - run;
  wall_ = wall;
  steady_ += run;

  for (Step& step : steps_) step.run_since += run;
  std::erase_if(steps_, [this](const Step& step) { return step.run_since >= longest_age_; });
  if (jump >= smallest_step) steps_.push_back({jump, 0ms});
  if (steps_.size() > most_steps) {
    steps_[1].size += steps_[0].size;
    steps_.erase(steps_.begin());
  }

  if (jump < smallest_step && jump > -smallest_step && steady_ < next_save_) return;
  next_save_ = steady_ + saved_every;
  save();
}

// Milliseconds: the wall clock's time, and then each step's size and the time that besd has run since.
void AgeClock::load() {
  const std::string text = try_read_file(file_).value_or("");
  std::vector<Duration> numbers;
  for (const auto word : words(text)) {
    const auto number = parse_number<std::int64_t>(word);
    if (!number || *number < 0) return;
    numbers.emplace_back(*number);
  }
  if (numbers.size() % 2 == 0) return;
  wall_ = Time(numbers[0]);
  for (size_t i = 1; i < numbers.size(); i += 2) steps_.push_back({numbers[i], numbers[i + 1]});
}

void AgeClock::save() const {
  std::string text = fmt::format("{}\n", to_milliseconds(wall_));
  for (const Step& step : steps_) text += fmt::format("{} {}\n", step.size.count(), step.run_since.count());
  try {
    write_file_atomically(file_, text);
  } catch (const std::system_error&) {
    return;  // With an older file, the next start only doubts more.
  }
}

}  // namespace besd
