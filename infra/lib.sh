# shellcheck shell=bash disable=SC2034
# What the scripts in infra/ share.
set -euo pipefail

INFRA=$(readlink -f "$(dirname "${BASH_SOURCE[0]}")")
TOOLS=${XDG_CACHE_HOME:-$HOME/.cache}/ferric-tools
PATH=$TOOLS/bin:$PATH:/usr/sbin:/sbin
# An OS_SECTION__OPTION variable would override the files, and could name a real database.
for variable in "${!OS_@}"; do unset "$variable"; done

die() {
    echo "${0##*/}: $*" >&2
    exit 1
}

# Prints the comment at the top of the script.
usage() {
    sed -n '2,/^\([^#]\|$\)/s/^# \?//p' "$0" >&2
    exit 2
}

# need HINT PROGRAM...
need() {
    local program
    for program in "${@:2}"; do
        command -v "$program" >/dev/null || die "$program is missing: $1"
    done
}

# Prints the absolute path of the given ferric binary, or of a fresh debug build.
ferric_binary() {
    if [[ ${1:-} ]]; then
        [[ -f $1 && -x $1 ]] || die "$1 is not a program"
        readlink -f "$1"
    else
        need "install Rust, or give the path of a ferric binary" "${CARGO:-cargo}"
        (cd "$INFRA/.." && "${CARGO:-cargo}" build --locked --bin ferric \
            --message-format json-render-diagnostics) | jq -ser 'map(.executable // empty) | last'
    fi
}

# check_configuration FERRIC OPTION...: an option without effect counts as a mistake too.
check_configuration() {
    local verdict
    verdict=$("$1" config check "${@:2}") || die "the configuration is not valid: ${*:2}"
    [[ $verdict == "The configuration is valid." ]] || die "${verdict%$'\n'*}"
}
