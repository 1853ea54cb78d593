#include "service/model/activity/login_shell.h"

namespace besd {

namespace {

// The profile runs in a process of its own, with none of the job's streams, and reports on descriptor 9. So
// it can neither print into the output nor take the command's place. If the profile starts another shell,
// that shell finds the report's command on its standard input. The report has an end mark, since a daemon
// that the profile starts may keep the descriptor open.
//
// Exported functions have names that only env can set. Other values stay off command lines, which all can
// read.
constexpr const char* login_program =
    R"sh(bes_kept=" $1 PWD OLDPWD SHLVL _ SHELLOPTS BASHOPTS " bes_path=$PATH bes_odd=()
shift
bes_shell=$(getent passwd "$UID" | cut -d: -f7)
case $bes_shell in */bash | */zsh | */ksh) ;; *) bes_shell=$BASH ;; esac
[[ $bes_kept = *" SHELL "* ]] || export SHELL=$bes_shell
bes_report='exec /bin/bash -p -c "{ umask; PATH=/usr/bin:/bin prlimit --raw --noheadings -o RESOURCE,SOFT; echo; /usr/bin/env -0; } >&9"'
if read -r bes_umask && [ -n "$bes_umask" ]; then
  umask "$bes_umask"
  bes_limits=()
  while read -r bes_name bes_value && [ -n "$bes_name" ]; do bes_limits+=("--${bes_name,,}=$bes_value:"); done
  while IFS= read -r -d '' bes_pair && [ -n "$bes_pair" ]; do
    bes_name=${bes_pair%%=*}
    [[ $bes_kept = *" $bes_name "* ]] || export "$bes_pair" 2>/dev/null || bes_odd+=("$bes_pair")
  done
  [[ $bes_kept = *" PATH "* ]] || PATH=$PATH:$bes_path
  prlimit --pid $$ "${bes_limits[@]}" >/dev/null 2>&1
fi < <(echo "$bes_report" | "$bes_shell" -l -c "$bes_report" 9>&1 >/dev/null 2>&1; printf '\0\n')
exec /usr/bin/env -- "${bes_odd[@]}" "$@")sh";

}  // namespace

Strings login_command(const Strings& kept) {
  return {"/bin/bash", "-p", "-c", login_program, "login", join(kept, " ")};
}

}  // namespace besd
