#!/bin/bash
# ironic.sh DIR HTTP_URL HTTP_ROOT [--config-file FILE]...
# Runs the real Ironic in the foreground, as one process on SQLite, with its data in DIR.
# Something else must serve HTTP_ROOT at HTTP_URL. The files give the address and the drivers.
. "$(dirname "$0")/../../.ci/lib.sh"
(($# >= 3)) || usage

mkdir -p "$1"/{bin,tmp}
dir=$(readlink -f "$1")
cat >"$dir/ironic.conf" <<END
[DEFAULT]
rpc_transport = none
state_path = $dir
tempdir = $dir/tmp
log_options = false
[database]
connection = sqlite:///$dir/ironic.sqlite
[oslo_concurrency]
lock_path = $dir/tmp
[dhcp]
dhcp_provider = none
[deploy]
http_url = $2
http_root = $3
iso_master_path = $dir/iso-cache
[agent]
certificates_path = $dir/certificates
deploy_logs_local_path = $dir/agent-logs
[redfish]
use_swift = false
[pxe]
tftp_root = $dir/tftp
tftp_master_path = $dir/boot-cache
images_path = $dir/images
instance_master_path = $dir/image-cache
END

# Ironic builds its ISOs with mkisofs, which xorriso stands in for.
ln -sf "$(command -v xorrisofs)" "$dir/bin/mkisofs"
PATH=$dir/bin:$PATH
ironic-dbsync --config-file "$dir/ironic.conf" create_schema
exec ironic --config-file "$dir/ironic.conf" "${@:4}"
