// The values that one Assignment of a parameter sweep goes through.
#pragma once

#include "service/formats/jsdl/xml_findings.h"

namespace besd {

class SweepValues {
 public:
  // From Values, LoopInteger or LoopDouble. Throws with the cause.
  explicit SweepValues(XmlElement function);

  Count size() const { return size_; }
  // No element for a loop, whose values are only text.
  XmlElement element(Count position) const { return listed_.empty() ? XmlElement() : listed_.at(position); }
  std::string text(Count position) const;

 private:
  void read_loop(XmlElement function);

  Count size_ = 0;
  std::vector<XmlElement> listed_;
  // A loop counts in units of its smallest decimal place, so that the loop meets its end and its exceptions
  // exactly.
  std::int64_t start_ = 0;
  std::int64_t step_ = 1;
  int places_ = 0;
  bool is_whole_ = true;
  std::vector<Count> skipped_;  // Steps, in order.
};

}  // namespace besd
