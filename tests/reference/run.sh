#!/bin/bash
# run.sh api|failures FERRIC
# Starts the real Ironic and the binary FERRIC with the same options, and runs one comparison.
. "$(dirname "$0")/../../.ci/lib.sh"
here=$ROOT/tests/reference
case $#:${1:-} in
    2:api) options=$here/compare.conf comparison=("$here/compare_api.py") ;;
    2:failures) options=$here/failures.conf comparison=("$here/compare_failures.py" "$2") ;;
    *) usage ;;
esac

# serve NAME COMMAND...: a service on a free port, whose URL is added to $urls.
serve() {
    local port
    port=$(free_port)
    cat >"$SCRATCH/$1.conf" <<END
[DEFAULT]
host = 127.0.0.1
my_ip = 127.0.0.1
state_path = $SCRATCH/$1
[api]
host_ip = 127.0.0.1
port = $port
[service_catalog]
endpoint_override = http://127.0.0.1:$port
[image_server]
port = 0
END
    start "$@" --config-file "$SCRATCH/$1.conf" --config-file "$options"
    await curl -fm 5 "http://127.0.0.1:$port/v1/drivers/redfish"
    urls+=("http://127.0.0.1:$port")
}

use_scratch
urls=()
# Ironic needs a web server for its ISOs, and the simulator reads them with Range requests.
mkdir "$SCRATCH/http"
web=127.0.0.1:$(free_port)
start http busybox httpd -f -p "$web" -h "$SCRATCH/http"
# Ironic spends 600,000 rounds of PBKDF2 on a cache key at every use of a BMC. Remembering the
# results changes none of them, and keeps a rack of nodes from missing its timeouts on two cores.
echo 'import functools, hashlib; hashlib.pbkdf2_hmac = functools.cache(hashlib.pbkdf2_hmac)' \
    >"$SCRATCH/sitecustomize.py"
PYTHONPATH=$SCRATCH serve ironic "$here/ironic.sh" "$SCRATCH/ironic" "http://$web" "$SCRATCH/http"
serve ferric "$2" standalone
python3 "${comparison[@]}" "${urls[@]}"
