#!/bin/bash
# Unpacks QEMU and builds the rig's images, after .ci/install. Run as root.
# The images are built again only when their recipes have changed.
. "$(dirname "$0")/building.sh"
((EUID == 0)) || die "run as root"
[[ -x $VENV/bin/uv ]] || die "run .ci/install first"

# QEMU is unpacked, not installed: Debian 12's conflicts with a backported qemu-utils.
if [[ ! -d $CACHE/qemu ]]; then
    tmp=$(mktemp -d "$CACHE/tmp.XXXXXX")
    unpack_debs "$tmp" qemu-system-x86
    mv "$tmp" "$CACHE/qemu"
fi

recipes=$(cat "$HERE"/build*.sh "$HERE"/guest/{*-init,*.py} | sha256sum)
if ! grep -qsxF "$recipes" "$IMAGES/recipes"; then
    rm -f "$IMAGES/recipes"
    "$HERE/build-ramdisk.sh"
    "$HERE/build-tenant.sh"
    echo "$recipes" >"$IMAGES/recipes"
fi
