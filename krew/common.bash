# shellcheck shell=bash
# What krew/package and krew/manifest share.

fail() { echo "krew/${0##*/}: $*" >&2; exit 1; }
refuse() { echo "krew/${0##*/}: $* (see --help)" >&2; exit 2; }

need_value() { [[ -n ${2:-} && $2 != --* ]] || refuse "$1 needs a value"; }

# What passes can stand between double quotes in YAML.
need_url() {
  local url='^https?://[^[:space:][:cntrl:]"\\]+$'
  need_value "$@"
  [[ $2 =~ $url ]] || refuse "$1 needs an http or https URL, not '$2'"
}

binary_for() { if [ "$1" = windows ]; then echo kubectl-aclctl.exe; else echo kubectl-aclctl; fi; }
