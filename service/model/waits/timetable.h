// What each node will have free, from now on. Jobs are booked into it one after another, and no booking
// delays an earlier one, as under Slurm's backfill. All times are seconds from now.
#pragma once

#include <limits>

#include "service/model/placement/site.h"

namespace besd {

constexpr double for_ever = std::numeric_limits<double>::infinity();

// A part of a node.
struct Amounts {
  Count processors = 0;
  Count memory = 0;
  std::vector<Count> resources;  // In the order of the node's inventory. Missing ones are 0.

  static Amounts whole_of(const Node& node);
  // Stops at zero.
  void subtract(const Amounts& other);
  void lower_to(const Amounts& other);
  bool is_nothing() const;
};

struct Slot {
  double start = for_ever;
  std::vector<std::pair<const Node*, Amounts>> parts;
};

class Timetable {
 public:
  void book(const Node& node, const Amounts& amounts, double start, double end);
  void book(const Slot& slot, double length);
  // The first slot of that length. It starts `for_ever` if there is none, or once `most_steps` are read.
  Slot find_slot(const Demand& demand, double length, double not_before);

  // A measure of the time spent here.
  Count steps_read = 0;
  Count most_steps = std::numeric_limits<Count>::max();

 private:
  // What is free from this time until the next step.
  struct Step {
    double from = 0;
    Amounts free;
  };
  using Steps = std::vector<Step>;
  // A node's first chance to take a part of a job.
  struct Opening {
    const Node* node = nullptr;
    double start = for_ever;
    Count processors = 0;  // As many as the job can use.
    Amounts part;          // The least that the job takes there.
  };

  Steps& steps_of(const Node& node);
  Opening first_opening(const Node& node, const Demand& demand, double length, double not_before);
  double next_change(const Nodes& nodes, double after);
  static std::optional<Slot> slot_among(std::vector<Opening> openings, const Demand& demand);

  std::unordered_map<const Node*, Steps> steps_;
};

}  // namespace besd
