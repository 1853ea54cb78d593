// The kernel's limits on a process, by the names of prlimit's options.
#pragma once

#include <map>

#include <sys/resource.h>

#include "dynattrs/model/node.h"

namespace besd {

constexpr Count no_limit = RLIM_INFINITY;

inline const std::map<std::string, __rlimit_resource>& limit_resources() {
  static const std::map<std::string, __rlimit_resource> resources{
      {"as", RLIMIT_AS},         {"core", RLIMIT_CORE},   {"cpu", RLIMIT_CPU},
      {"data", RLIMIT_DATA},     {"fsize", RLIMIT_FSIZE}, {"memlock", RLIMIT_MEMLOCK},
      {"nofile", RLIMIT_NOFILE}, {"nproc", RLIMIT_NPROC}, {"rss", RLIMIT_RSS},
      {"stack", RLIMIT_STACK}};
  return resources;
}

// Processor time gets a few seconds more, so that the job ends by SIGXCPU, which says why.
inline Count hard_limit(std::string_view name, Count value) { return name == "cpu" ? value + 5 : value; }

}  // namespace besd
