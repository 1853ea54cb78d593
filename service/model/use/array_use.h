// An array's use in a few figures. The elements share one request, so the advice must suit the most
// demanding.
#pragma once

#include "service/model/use/use_view.h"

namespace besd {

class ArrayUse {
 public:
  explicit ArrayUse(const AdviceContext& context) : context_(context) {}

  // A running element has its usage up to now.
  void add(const Activity& element);
  JobUse of(const Activity& array) &&;

 private:
  void widen_envelope(const Activity& element);

  const AdviceContext context_;
  ElementsUse elements_;
  Usage exceeded_;  // The highest limits that were too low. Retries and reruns raise them for some elements.
  std::array<std::vector<double>, row_count(use_figures)> values_;
  // A job that needs the most that any element needed, and wastes only what every element that was judged
  // wasted.
  std::optional<Activity> envelope_;
};

}  // namespace besd
