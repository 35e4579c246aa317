# shellcheck shell=bash
# bash completion for safe-sacctmgr. The program itself works out the offers.

_safe_sacctmgr() {
  local shell=bash reply
  # 63 is the second Tab, which only lists.
  [[ ${COMP_TYPE:-} != 63 ]] || shell=bash-list
  mapfile -t reply < <(command safe-sacctmgr __complete $shell "${COMP_LINE:0:COMP_POINT}" "${2:-}" 2>/dev/null)
  COMPREPLY=("${reply[@]:1}")
  if [[ ${reply[0]:-} == files ]]; then
    compopt -o filenames 2>/dev/null
    mapfile -t -O ${#COMPREPLY[@]} COMPREPLY < <(compgen -f -- "${2:-}")
  elif [[ ${COMPREPLY[0]:-} == *[=,] ]]; then
    compopt -o nospace 2>/dev/null
  fi
  return 0
}

complete -F _safe_sacctmgr safe-sacctmgr
# bash does not look through an alias. Slurm's own completion stays where sacctmgr is not us.
if [[ ${BASH_ALIASES[sacctmgr]:-} == *safe-sacctmgr* || $(type -P sacctmgr) -ef $(type -P safe-sacctmgr) ]] ||
  ! complete -p sacctmgr >/dev/null 2>&1; then
  complete -F _safe_sacctmgr sacctmgr
fi
