// Linked into bes-runner and bes-launcher in a sanitizer's build. The runner has neither a standard error nor
// an environment, so without this nobody would see its reports.
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the sanitizers choose these
// names.
extern "C" {

// The leak checker must trace its own process, which the runner forbids.
const char* __asan_default_options() { return "detect_leaks=0:log_path=" BESD_SANITIZER_REPORTS "/report"; }
const char* __ubsan_default_options() {
  return "print_stacktrace=1:log_path=" BESD_SANITIZER_REPORTS "/report";
}
const char* __tsan_default_options() { return "log_path=" BESD_SANITIZER_REPORTS "/report"; }
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
