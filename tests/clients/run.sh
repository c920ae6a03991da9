#!/bin/bash
# run.sh FERRIC
# Follows the instructions that `ferric demo` prints, with the stock `baremetal` and `openstack`
# commands, then enrols the servers of `ferric simulate` with `baremetal create`.
. "$(dirname "$0")/../../.ci/lib.sh"
(($# == 1)) || usage
ferric=$1

# expect WANTED COMMAND...
expect() {
    local got
    got=$("${@:2}")
    [[ $got = "$1" ]] || die "'${*:2}' printed '$got', not '$1'"
    echo "ok: ${*:2}"
}

field() { baremetal node show "$1" -f value -c "$2"; }
shows() { [[ $(field "$1" "$2") = "$3" ]]; }

# reaches NODE FIELD VALUE. The client's --wait would look only every 10 seconds.
reaches() {
    await shows "$@"
    echo "ok: $2 of $1 is $3"
}

use_scratch
mkdir "$SCRATCH/home"
export HOME=$SCRATCH/home
unset "${!OS_@}" "${!XDG_@}"

TMPDIR=$SCRATCH start demo "$ferric" demo --nodes 2
demo=${SERVICES[-1]}
await grep -q Ctrl-C "$SCRATCH/demo.log"

instructions=$(sed -n 's/^    //p' "$SCRATCH/demo.log")
eval "$instructions" >"$SCRATCH/instructions.log"
grep -qE 'sim-1 .* power on .* active' "$SCRATCH/instructions.log" || die "no list of active nodes"
grep -qE 'provision_state +\| active' "$SCRATCH/instructions.log" || die "no node was shown"
echo "ok: the printed instructions"

url=$(grep -om1 'http://[0-9.:]*' "$SCRATCH/demo.log")
expect 401 curl -sS -m 30 -o /dev/null -w '%{http_code}' "$url/v1/nodes"
expect $'sim-0\nsim-1' openstack baremetal node list --sort name -f value -c name

baremetal node power off sim-0
reaches sim-0 power_state 'power off'
openstack baremetal node power on sim-0
reaches sim-0 power_state 'power on'

# Undeploying forgets the image.
mapfile -t image < <(baremetal node show sim-0 -f json | jq -r '.instance_info | to_entries[] |
    select(.key | test("^image_(source|checksum|os_hash)")) | "--instance-info=\(.key)=\(.value)"')
baremetal node undeploy sim-0
reaches sim-0 provision_state available
openstack baremetal node set sim-0 "${image[@]}"
openstack baremetal node deploy sim-0 --config-drive '{"meta_data": {"hostname": "again"}}'
reaches sim-0 provision_state active

# The simulator names its servers as the demo does, so make room.
for node in sim-0 sim-1; do baremetal node maintenance set $node; done
baremetal node delete sim-0 sim-1
# shellcheck disable=SC2016
start simulate sh -c 'exec "$0" simulate --nodes 3 >"$1"' "$ferric" "$SCRATCH/rack.json"
await grep -q running "$SCRATCH/simulate.log"
baremetal create "$SCRATCH/rack.json"
expect "$(jq -r '.nodes[].ports[].address' "$SCRATCH/rack.json" | sort)" \
    baremetal port list --sort address -f value -c address
baremetal node manage sim-2
reaches sim-2 provision_state manageable

kill -INT "$demo"
wait "$demo" || die "the demo did not stop cleanly"
[[ ! -e $OS_CLIENT_CONFIG_FILE ]] || die "the demo left its data behind"
echo PASS
