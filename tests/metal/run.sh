#!/bin/bash
# run.sh FERRIC              the lifecycle, with the binary FERRIC killed and restarted in each stage
# run.sh --no-kills FERRIC   the lifecycle undisturbed, for its times
# run.sh --mesh FERRIC       against separate services, with the conductor killed in the image write
# run.sh --ironic            undisturbed, under the real Ironic
# Brings up a rig of its own and always takes it down. Prints the stage times, then PASS.
export METAL_NETNS=ferric-rig-$$
. "$(dirname "$0")/common.sh"
. "$HERE/mesh.sh"

case $#:${1:-} in
    1:--ironic) mode=ironic ;;
    2:--no-kills) mode=no-kills ferric=$2 ;;
    2:--mesh) mode=mesh ferric=$2 ;;
    1:[!-]*) mode=kills ferric=$1 ;;
    *) usage ;;
esac

finish() {
    local status=$?
    disown -a # Or the shell would report each job that ends now.
    "$HERE/rig.sh" down
    if ((status == 0)) && [[ -z ${METAL_KEEP:-} ]]; then
        rm -rf "$RUN"
        return
    fi
    ((status == 0)) || grep -asv ' DEBUG ' "$RUN/service.log" | tail -n 30 >&2 || true
    echo "The logs are in $RUN" >&2
}

start_ferric() {
    OS_DEFAULT__STATE_PATH=$RUN/state \
        spawn service "$ferric" standalone --config-file "$HERE/service.conf"
    service=$!
}

# Rows that are later overwritten or deleted must be searched too.
keep_database() {
    local files=("$RUN"/state/ferric.sqlite*)
    [[ $mode != mesh ]] || files=("$RUN"/state/mariadb/{ib_logfile*,ferric})
    cp -r "${files[@]}" "$(mktemp -d "$RUN/databases/XXXXXX")"
}

# Returns when a line that is added to FILE matches PATTERN.
await_line() {
    grep -qaE "$2" < <(tail -n 0 -f --pid=$lifecycle "$RUN/$1") ||
        die "the lifecycle ended before $1 had '$2'"
}

# kill_at FILE PATTERN STATES MOMENT: SIGKILL at the next such line, and a restart.
kill_at() {
    local state
    await_line "$1" "$2"
    kill -KILL "$service"
    wait "$service" 2>/dev/null || true
    state=$(sed -nE 's/.*provision state changed.* to=("([^"]+)"|(\S+)).*/\2\3/p' "$RUN/service.log" | tail -n 1)
    [[ $state =~ ^($3)$ ]] || die "the kill $4 found the node in '$state'"
    echo "  killed in '$state', $4"
    keep_database
    start_ferric
}

kill_in_each_stage() {
    local erasing='"running","name":"erase_devices_metadata"'
    kill_at power.log 'on cdrom' 'inspect.*' "as the server is switched on"
    kill_at trace.jsonl '"sending".*continue_inspection' 'inspect.*' "as the inventory is sent"
    kill_at trace.jsonl "$erasing" 'clean.*' "while the disk is erased"
    kill_at trace.jsonl '"running","name":"write_image"' 'deploying|wait call-back' \
        "while the image is written"
    ! grep -q '"ran","name":"write_image"' "$RUN/trace.jsonl" || die "that kill came too late"
    await_line console.log FERRIC-TENANT-BOOTED
    kill_at power.log off 'deleting|cleaning' "as the tenant is switched off"
    kill_at trace.jsonl "$erasing" 'clean.*' "while the tenant's disk is erased"
}

check_written_once() {
    local sent
    sent=$(jq -s 'map(select(.event == "served" and .body.params.step.step == "write_image")) |
        length' "$RUN/trace.jsonl")
    ((sent == 1)) || die "write_image was sent $sent times"
    echo "write_image was sent once"
}

check_secrets() {
    local tokens
    keep_database
    tokens=$(grep -oP '(ipa-agent-token=|"agent_token":")\K[\w-]{32,}' "$RUN/trace.jsonl" | sort -u)
    # First show that the search has something to look for, and can see into these files.
    (($(wc -l <<<"$tokens") >= 3)) || die "the trace lacks a token for each of three boots"
    grep -rqF "$REDFISH_URL" "$RUN/databases" || die "the database lacks the node"
    grep -q ' DEBUG ' "$RUN/service.log" || die "the log is not a debug log"
    if grep -rlF -e "$tokens" -e "$BMC_PASSWORD" -e "$(printf %s "$BMC_USER:$BMC_PASSWORD" | base64)" \
        "$RUN"/{databases,state,service.log}; then
        die "those files hold the BMC password or an agent token"
    fi
    echo "neither the BMC password nor any of $(wc -l <<<"$tokens") tokens is in the data or the log"
}

trap finish EXIT
"$HERE/rig.sh" up >/dev/null
mkdir "$RUN/databases"
if [[ $mode = ironic ]]; then
    spawn service "$ROOT/tests/reference/ironic.sh" "$RUN/state" "$HTTP_URL" "$RUN/http" \
        --config-file "$HERE/service.conf"
elif [[ $mode = mesh ]]; then
    PATH=$("$ROOT/infra/install-tools"):$PATH
    start_mesh "$ferric" "$HERE/service.conf"
else
    start_ferric
fi
await_url "$API_URL/v1/drivers/redfish"

"$HERE/lifecycle.sh" </dev/null &
lifecycle=$!
[[ $mode != kills ]] || kill_in_each_stage
if [[ $mode = mesh ]]; then
    await_line trace.jsonl '"running","name":"write_image"'
    kill_working_conductor
fi
wait $lifecycle
[[ $mode != mesh ]] || check_resumed
check_written_once
[[ $mode = ironic ]] || check_secrets

echo -e "\nSeconds ($mode; accelerator $(<"$RUN/accel"); load $(cut -d' ' -f1-3 /proc/loadavg))\n"
python3 "$HERE/stage_times.py" "$RUN"
echo -e "\nPASS"
