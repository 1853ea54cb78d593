// The sums behind one row of a report. A run that crosses an end of the row's period counts in proportion to
// its time inside, and its wait counts where it began.
#pragma once

#include "service/model/use/report.h"

namespace besd {

// What jobs could have been given at once.
struct Capacity {
  Count processors = 0;
  Count gpus = 0;
};

// Whether any of the run lies in the period.
bool overlaps(const Run& run, Period period);

class Tally {
 public:
  // The run must overlap the period.
  void add(const Run& run, Period period);
  // For the sum of several rows, whose jobs may be the same.
  void add_sums_of(const Tally& other);
  void count_job(const Run& run);

  ReportRow row(Capacity capacity, Duration length) &&;

 private:
  struct Sums {
    double allocated = 0;
    double measured = 0;
    double used = 0;
    double unused = 0;
    bool is_known = false;
    bool is_measured = false;

    void add(const Sums& other);
  };

  Count jobs_ = 0;
  Count jobs_with_unknown_gpus_ = 0;
  Sums processors_;
  Sums gpus_;
  Sums memory_;
  std::vector<float> waits_;
};

// The least value that this part of the values does not exceed. Reorders the values, of which there must be
// one.
double quantile_of(std::vector<float>& values, double part);
// Of an even number of values, the mean of the two in the middle.
double median_of(std::vector<float>& values);

}  // namespace besd
