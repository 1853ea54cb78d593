// The conformance suite checks any BES endpoint against the standards, by submitting small jobs to it.
#pragma once

#include <functional>

#include "client/conformance/probe.h"

namespace besd {

struct Check {
  std::string name;
  std::function<void(Probe&)> run;
};

// The management checks stop the service from accepting jobs for a moment, so these checks must be asked for.
std::vector<Check> conformance_checks(bool management);
int run_conformance(const GlobalOptions& global, bool management, bool junit);

}  // namespace besd
