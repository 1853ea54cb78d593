// Spells a changed request with the options that a job used, for sbatch and for bes alike.
#pragma once

#include "service/model/use/waste.h"

namespace besd {

// Only the options whose values differ, such as "--ntasks 2 --cpus-per-task 1".
std::string size_flags(const Usage& usage, const JobSize& before, const JobSize& after);
// What the scheduler would multiply an amount of memory for each processor by, for a job of that size.
std::int64_t processors_that_bring_memory(const Usage& usage, const JobSize& size);
// For a job of that size, with that many GPUs. The amount is rounded up, but not past `most_in_all`.
std::string memory_flag(const Usage& usage, const JobSize& size, std::int64_t gpus, double bytes_in_all,
                        double most_in_all);
// The option's name, such as "--gres".
std::string gpu_option(const Usage& usage);
// With an empty model, the job keeps the model that it asked for.
std::string gpu_flag(const Usage& usage, const JobSize& size, std::int64_t gpus, std::string model = "");
std::string time_flag(Duration length);

}  // namespace besd
