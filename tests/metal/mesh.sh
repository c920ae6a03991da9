# shellcheck shell=bash
# Separate services in the rig's namespace, on MariaDB and Consul, with two conductors.
# Sourced after common.sh. infra/install-tools provides the programs.

declare -A CONDUCTOR

# start_mesh FERRIC CONFIG_FILE
start_mesh() {
    local run=("$1" --config-file "$2" --config-file "$RUN/mesh.conf") service number
    local mariadb=(--no-defaults --user=root --datadir="$RUN/state/mariadb" --skip-name-resolve)
    mkdir -p "$RUN/state"
    cat >"$RUN/mesh.conf" <<END
[DEFAULT]
state_path = $RUN/state
log_file = $RUN/service.log
[database]
connection = mysql://ferric:ferric@127.0.0.1/ferric
[consul]
url = http://127.0.0.1:8500
END
    printf '%s;\n' "CREATE DATABASE ferric" \
        "GRANT ALL ON ferric.* TO ferric@'127.0.0.1' IDENTIFIED BY 'ferric'" >"$RUN/init.sql"
    mariadb-install-db "${mariadb[@]}" --skip-test-db &>"$RUN/mariadb-install.log"
    spawn mariadb mariadbd "${mariadb[@]}" --bind-address=127.0.0.1 --socket=mariadb.sock --init-file="$RUN/init.sql"
    spawn consul consul agent -dev -log-level=info -bind=127.0.0.1 -hcl='disable_update_check = true'
    await_url http://127.0.0.1:8500/v1/status/leader
    grep -q "ready for connections" < <(timeout 120 tail -n +1 -f "$RUN/mariadb.log") || die "MariaDB did not start"

    "${run[@]}" keys init >/dev/null
    for service in api-gateway inspector image-server; do
        spawn "$service" "${run[@]}" "$service"
    done
    for number in 1 2; do
        OS_DEFAULT__HOST=conductor-$number OS_JSON_RPC__PORT=809$number OS_MONITORING__PORT=649$number \
            spawn "conductor-$number" "${run[@]}" conductor
        CONDUCTOR[conductor-$number]=$!
    done
    for number in 6390 6392 6393 6491 6492; do
        await_url "http://$HOST_IP:$number/readyz"
    done
}

mesh_get() {
    ip netns exec "$NETNS" curl -fsS --noproxy '*' -H 'X-OpenStack-Ironic-API-Version: latest' "http://$HOST_IP:6385/v1/$1"
}

# SIGKILL to the conductor that has the one node. It is not started again.
kill_working_conductor() {
    local node working
    node=$(mesh_get nodes/detail | jq -e '.nodes[0]')
    [[ $(jq -r .deploy_step.step <<<"$node") == write_image ]] || die "the image is not being written"
    working=$(jq -r .conductor <<<"$node")
    kill -KILL "${CONDUCTOR[$working]}"
    wait "${CONDUCTOR[$working]}" 2>/dev/null || true
    echo "  killed $working while the image is written"
}

check_resumed() {
    grep -q 'resuming an operation' "$RUN/service.log" || die "no conductor took the deployment over"
    echo "the other conductor resumed the deployment"
}
