#include "service/model/use/array_use.h"

namespace besd {

namespace {

void take_processors(Usage& usage, const Usage& other) {
  usage.processors = other.processors;
  usage.usable_processors = other.usable_processors;
  usage.user_time = other.user_time;
  usage.system_time = other.system_time;
  usage.processors_measured_for = other.processors_measured_for;
  usage.idle_nodes = other.idle_nodes;
}

void take_gpus(Usage& usage, const Usage& other) {
  usage.gpu_time = other.gpu_time;
  usage.gpus_measured_for = other.gpus_measured_for;
  usage.idle_gpus = other.idle_gpus;
}

// The same rates and the same coverage, over another length of run.
Usage stretched_to(Usage usage, Duration wall_time) {
  const double factor = in_seconds(wall_time) / std::max(0.001, in_seconds(usage.wall_time.value_or(0ms)));
  for (const auto length :
       {&Usage::user_time, &Usage::system_time, &Usage::gpu_time, &Usage::processors_measured_for,
        &Usage::memory_measured_for, &Usage::gpus_measured_for}) {
    if (auto& known = usage.*length) known = from_seconds(factor * in_seconds(*known));
  }
  usage.wall_time = wall_time;
  return usage;
}

}  // namespace

void ArrayUse::add(const Activity& element) {
  if (!element.usage.wall_time) return;
  ++elements_.started;
  if (element.reason.code == reason::out_of_memory) {
    ++elements_.out_of_memory;
    exceeded_.memory_bytes = std::max(exceeded_.memory_bytes, element.usage.memory_bytes);
  }
  if (element.reason.code == reason::time_limit) {
    ++elements_.out_of_time;
    exceeded_.time_limit = std::max(exceeded_.time_limit, element.usage.time_limit);
  }
  const UseFigures figures = figures_of_job(element);
  size_t place = 0;
  for_each_row(use_figures, [&](const auto& figure) {
    if (const auto value = figures.*figure.value) values_.at(place).push_back(static_cast<double>(*value));
    ++place;
  });
  widen_envelope(element);
}

void ArrayUse::widen_envelope(const Activity& element) {
  if (!envelope_) {
    envelope_ = element;
    return;
  }
  const bool was_judged = has_settled(envelope_->usage, context_.settle);
  const bool is_judged = has_settled(element.usage, context_.settle);
  const Duration longest = std::max(envelope_->usage.wall_time, element.usage.wall_time).value_or(0ms);
  Usage most = stretched_to(envelope_->usage, longest);
  Usage other = stretched_to(element.usage, longest);
  if (is_judged && !was_judged) std::swap(most, other);
  if (is_judged && was_judged) {
    most.waste &= other.waste;
    if (busy_processors(other) > busy_processors(most)) take_processors(most, other);
    if (gpu_utilization(other) > gpu_utilization(most)) take_gpus(most, other);
    most.idle_nodes = std::min(most.idle_nodes, other.idle_nodes);
    most.idle_gpus = std::min(most.idle_gpus, other.idle_gpus);
  }
  most.memory_bytes = std::max(most.memory_bytes, other.memory_bytes);
  most.time_limit = std::max(most.time_limit, other.time_limit);
  most.peak_memory_bytes = std::max(most.peak_memory_bytes, other.peak_memory_bytes);
  most.peak_memory_with_cache_bytes =
      std::max(most.peak_memory_with_cache_bytes, other.peak_memory_with_cache_bytes);
  envelope_->usage = std::move(most);
}

JobUse ArrayUse::of(const Activity& array) && {
  size_t place = 0;
  for_each_row(use_figures,
               [&]<class Number, class InWire>(const Figure<UseFigures, Number, InWire>& figure) {
                 std::vector<double>& values = values_.at(place++);
                 if (values.empty()) return;
                 std::ranges::sort(values);
                 elements_.least.*figure.value = static_cast<Number>(values.front());
                 elements_.median.*figure.value = static_cast<Number>(values[(values.size() - 1) / 2]);
                 elements_.most.*figure.value = static_cast<Number>(values.back());
               });
  JobUse use{.id = array.id, .state = array.state, .figures = figures_of_job(array), .elements = elements_};
  if (!envelope_) return use;

  use.source = envelope_->usage.source;
  envelope_->state = array.state;
  if (exceeded_.memory_bytes) envelope_->usage.memory_bytes = exceeded_.memory_bytes;
  if (exceeded_.time_limit) envelope_->usage.time_limit = exceeded_.time_limit;
  envelope_->reason.code = elements_.out_of_memory > 0 ? reason::out_of_memory : "";
  use.advice = advise(*envelope_, context_);
  if (elements_.out_of_time > 0) {
    envelope_->reason.code = reason::time_limit;
    for (Advice& advice : advise(*envelope_, context_)) {
      if (advice.code == "too-little-time") use.advice.push_back(std::move(advice));
    }
  }
  for (Advice& advice : use.advice) {
    if (advice.text.starts_with("It ")) advice.text.replace(0, 2, "The most demanding element");
  }
  return use;
}

}  // namespace besd
