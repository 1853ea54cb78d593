// These functions read requirements as people type them, on a command line or in a URL. Each function throws
// with the cause.
#pragma once

#include "service/model/activity/job_spec.h"

namespace besd {

// "4G", "512M", "1.5GiB". Units are binary. A bare number is refused: bytes to us, megabytes to Slurm.
Count parse_size(std::string_view text);
// "30" is minutes, "10:00" minutes and seconds, "2:00:00" starts with hours, and "1-12" with days.
MaybeCount parse_clock_time(std::string_view text);
// "90", "90s", "10m", "1h30m", "2d" or "01:30:00", in seconds.
Count parse_duration(std::string_view text);
// As parse_duration, but a bare number is minutes.
Count parse_time_limit(std::string_view text);
// "KIND:N" or "KIND:MODEL:N".
Resource parse_resource(std::string_view text);
// "cpus:8,mem:4G,nodes:2,trait:bigmem,partition:main,gpu:a100:2". Any other first word is a resource's kind.
JobSpec parse_needs(std::string_view text);

}  // namespace besd
