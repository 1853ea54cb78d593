#!/bin/bash
# Timed steps, for .ci/run and check-release. Source this from the checkout's root.
[[ ! -d ../shared/reference ]] || BESD_REFERENCE=$(readlink -f ../shared/reference)
export BESD_REFERENCE
step_times=$(mktemp)

# Usage: step NAME COMMAND...
step() {
  local began=$SECONDS status=0 outcome=
  printf '\n== %s\n' "$1"
  "${@:2}" || status=$?
  ((status == 0)) || outcome=" FAILED"
  printf '%5d s  %s%s\n' $((SECONDS - began)) "$1" "$outcome" | tee -a "$step_times"
  return $status
}

print_step_times() {
  echo
  cat "$step_times"
  printf '%5d s  in all\n' $SECONDS
  rm "$step_times"
}

# A command exits with 77 if this machine cannot run it, and says why.
unless_skipped() { "$@" || (($? == 77)); }
