# shellcheck shell=bash
# Sourced by the test scripts.

failures=0

# expect NAME PATTERN TEXT: TEXT must match the shell's PATTERN.
expect() {
  # shellcheck disable=SC2053 # a pattern
  if [[ $3 == $2 ]]; then echo "ok     $1"; else printf 'FAILED %s:\n%s\n' "$1" "$3"; failures=$((failures + 1)); fi
}
