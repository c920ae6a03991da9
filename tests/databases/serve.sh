#!/bin/bash
# Runs a throw-away database on free loopback ports, with its files in DIR.
#
#   serve.sh mariadb|mysql|galera DIR [COMMAND...]
#
# With a command, it runs that with FERRIC_TEST_MYSQL set, and stops. Without one, it runs until it is
# signalled. Started again on the same DIR, a single server has the same port and data.
#
#   mariadb  needs mariadbd.
#   mysql    needs Oracle's mysqld ahead of MariaDB's on PATH.
#   galera   needs galera-4, rsync and haproxy. Connections go to each of three nodes in turn.
#
# DIR/url appears when it is ready. DIR/ca.pem signs the certificate, which names 127.0.0.1 only.
# DIR/N/port and DIR/N/pid describe server N, from 1.
set -euo pipefail
PATH=$PATH:/usr/sbin

kind=$1
mkdir -p "$2"
dir=$(realpath "$2")
shift 2
children=()
# Galera copies a node with an rsync daemon, which does not stay root.
owner=nobody
((EUID == 0)) || owner=$(id -un)

finish() {
    rm -f "$dir/url"
    kill -KILL "${children[@]}" 2>/dev/null || true
    wait 2>/dev/null
}
trap finish EXIT
trap 'exit 143' TERM INT HUP

fail() {
    echo "$1" >&2
    tail -n 20 "$dir"/*/log >&2 || true
    exit 1
}

# Prints the port that is kept in a file, and first chooses one if there is none.
port() {
    while [ ! -s "$1" ]; do
        local candidate=$((10000 + RANDOM % 3000))
        if ! grep -qs ":$(printf %04X $candidate) " /proc/net/tcp /proc/net/tcp6 &&
            ! grep -qsx $candidate "$dir"/port "$dir"/*/*port; then
            echo $candidate >"$1"
        fi
    done
    cat "$1"
}

certify() {
    local request=(openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2)
    "${request[@]}" -subj /CN=authority -keyout "$dir/ca-key.pem" -out "$dir/ca.pem"
    "${request[@]}" -subj /CN=database -keyout "$dir/key.pem" -out "$dir/cert.pem" \
        -CA "$dir/ca.pem" -CAkey "$dir/ca-key.pem" \
        -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1
}

sql() {
    mariadb --no-defaults --socket="$dir/$1/socket" --user=root --skip-column-names -e "$2"
}

# start N PROGRAM [OPTION...]
start() {
    local home=$dir/$1 port
    port=$(port "$home/port")
    chown -R "$owner" "$home" && chown "$owner" "$dir" "$dir/key.pem"
    "$2" --no-defaults --user="$owner" --datadir="$home/data" --tmpdir="$home" \
        --socket="$home/socket" --bind-address=127.0.0.1 --port="$port" \
        --max-connections=500 --ssl-cert="$dir/cert.pem" --ssl-key="$dir/key.pem" \
        "${@:3}" >>"$home/log" 2>&1 &
    children+=($!)
    echo $! >"$home/pid"
}

await() {
    for _ in $(seq 300); do
        sql "$1" 'SELECT 1 FROM mysql.db LIMIT 1' >/dev/null 2>&1 && return
        kill -0 "$(cat "$dir/$1/pid")" 2>/dev/null || break
        sleep 0.2
    done
    fail "Database server $1 did not start."
}

install_mariadb() {
    [ -d "$dir/1/data" ] || mariadb-install-db --no-defaults --datadir="$dir/1/data" --tmpdir="$dir/1" \
        --auth-root-authentication-method=normal --skip-test-db --innodb-log-file-size=32M \
        >>"$dir/1/log" 2>&1 || fail "MariaDB could not be installed."
}

serve_mariadb() {
    install_mariadb
    start 1 mariadbd --innodb-log-file-size=32M
    await 1
    cp "$dir/1/port" "$dir/port"
}

serve_mysql() {
    [[ $(mysqld --version) != *MariaDB* ]] || fail "The mysqld on PATH is MariaDB's, not Oracle's."
    [ -d "$dir/1/data" ] || mysqld --no-defaults --initialize-insecure --user="$(id -un)" \
        --datadir="$dir/1/data" >>"$dir/1/log" 2>&1 || fail "MySQL could not be installed."
    start 1 mysqld --mysqlx=OFF
    await 1
    cp "$dir/1/port" "$dir/port"
}

# join N [OPTION...]
join() {
    local node peers=() group transfer
    for node in 1 2 3; do peers+=("127.0.0.1:$(port "$dir/$node/group-port")"); done
    group=${peers[$1 - 1]}
    transfer=127.0.0.1:$(port "$dir/$1/transfer-port")
    start "$1" mariadbd --innodb-log-file-size=32M --binlog-format=ROW --innodb-autoinc-lock-mode=2 \
        --wsrep-on=ON --wsrep-provider=/usr/lib/galera/libgalera_smm.so --wsrep-node-name="$1" \
        --wsrep-cluster-name="$(port "$dir/port")" --wsrep-node-address="$group" \
        --wsrep-cluster-address="gcomm://$(IFS=, && echo "${peers[*]}")" \
        --wsrep-sst-receive-address="127.0.0.1:$(port "$dir/$1/copy-port")" \
        --wsrep-provider-options="gmcast.listen_addr=tcp://$group;ist.recv_addr=$transfer;gcache.size=32M" \
        "${@:2}"
    await "$1"
}

serve_galera() {
    mkdir -p "$dir/2/data" "$dir/3/data"
    install_mariadb
    join 1 --wsrep-new-cluster
    join 2
    join 3
    local node
    {
        printf '%s\n' defaults 'timeout connect 2s' 'timeout client 1h' 'timeout server 1h' \
            'option redispatch 1' 'listen galera' "bind 127.0.0.1:$(port "$dir/port")" 'balance roundrobin'
        for node in 1 2 3; do echo "server $node 127.0.0.1:$(cat "$dir/$node/port") check inter 1s"; done
    } >"$dir/haproxy.cfg"
    haproxy -db -n 1000 -f "$dir/haproxy.cfg" >"$dir/haproxy.log" 2>&1 &
    children+=($!)
}

mkdir -p "$dir/1"
[ -f "$dir/cert.pem" ] || certify 2>>"$dir/1/log" || fail "openssl could not make a certificate."
"serve_$kind"
sql 1 "CREATE USER IF NOT EXISTS ferric@'127.0.0.1' IDENTIFIED BY 'database-password';
    GRANT ALL ON *.* TO ferric@'127.0.0.1'"
FERRIC_TEST_MYSQL="mysql://ferric:database-password@127.0.0.1:$(cat "$dir/port")"
export FERRIC_TEST_MYSQL
echo "$FERRIC_TEST_MYSQL" >"$dir/url.new"
mv "$dir/url.new" "$dir/url"

if [ $# -gt 0 ]; then "$@"; else wait; fi
