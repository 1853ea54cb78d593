// What a job should ask for next time. All of one job's advice is meant to be followed together.
#pragma once

#include "service/model/use/site_terms.h"
#include "service/model/use/waste.h"

namespace besd {

struct Advice {
  std::string code;
  std::string text;  // With the options to type.
};

struct AdviceContext {
  Duration settle{};
  Ceilings ceilings;
  MaybeCount fullest_node_bytes;  // The highest peak of memory on any one of the job's nodes.
};

// A job that has yet to settle is only told that it ran out of memory or time.
std::vector<Advice> advise(const Activity& activity, const AdviceContext& context);

}  // namespace besd
