# shellcheck shell=bash
# What the scripts that build the rig's images share.
. "$(dirname "${BASH_SOURCE[0]}")/common.sh"

# unpack_debs DIR PACKAGE...: the packages and their dependencies, taken from the
# host's Debian release and sources. No maintainer script runs.
unpack_debs() {
    local dir=$1 suite sources
    shift
    # shellcheck source=/dev/null
    suite=$(. /etc/os-release && echo "$VERSION_CODENAME")
    # shellcheck disable=SC2016 # apt expands these.
    sources=$(apt-get indextargets --format 'deb $(REPO_URI) $(RELEASE) main' \
        'Origin: Debian' 'Identifier: Packages' | sort -u)
    [ -n "$sources" ] || die "no Debian package lists: run apt-get update"
    mmdebstrap --quiet --variant=extract --include="$*" \
        --aptopt=<(apt-config dump | grep -E '^Acquire::(Check-|https?::Proxy)' || true) \
        "$suite" "$dir" - <<<"$sources"
}

# Unpacks Debian's cloud kernel once, and sets KERNEL (its tree) and KVER.
need_kernel() {
    KERNEL=$CACHE/kernel
    if [ ! -d "$KERNEL" ]; then
        local tmp
        mkdir -p "$CACHE"
        tmp=$(mktemp -d "$CACHE/tmp.XXXXXX")
        (cd "$tmp" && apt-get -qq -o APT::Sandbox::User=root download "$(apt-cache depends linux-image-cloud-amd64 |
            awk '/Depends: linux-image/ { print $2; exit }')")
        dpkg -x "$tmp"/*.deb "$tmp/tree"
        depmod -b "$tmp/tree" "$(ls "$tmp/tree/lib/modules")"
        mv "$tmp/tree" "$KERNEL"
        rm -r "$tmp"
    fi
    KVER=$(ls "$KERNEL/lib/modules")
}

# copy_modules ROOT MODULE...: those kernel modules and the ones they depend on.
copy_modules() {
    local root=$1 file
    shift
    for file in $(modprobe -d "$KERNEL" -S "$KVER" --show-depends -a "$@" |
        awk '$1 == "insmod" { print $2 }' | sort -u); do
        install -Dm644 "$file" "$root/${file#"$KERNEL"}"
    done
    cp "$KERNEL/lib/modules/$KVER"/modules.{order,builtin,builtin.modinfo} "$root/lib/modules/$KVER"
    depmod -b "$root" "$KVER"
}

# pack_initramfs ROOT OUTPUT. The kernel reads only lz4's legacy framing (-l).
pack_initramfs() {
    (cd "$1" && find . | cpio --quiet -o -H newc -R 0:0) | lz4 -q -l -6 >"$2"
}

# make_esp OUTPUT KIB GRUB_SCRIPT: a FAT image whose default UEFI loader is GRUB.
make_esp() {
    echo "$3" >"$1.cfg"
    grub-mkimage -O x86_64-efi -p /boot/grub -c "$1.cfg" -o "$1.efi" \
        part_gpt fat iso9660 search configfile normal linux boot
    rm -f "$1"
    mkfs.vfat -C "$1" "$2" >/dev/null
    mmd -i "$1" ::EFI ::EFI/BOOT
    mcopy -i "$1" "$1.efi" ::EFI/BOOT/BOOTX64.EFI
    rm "$1.cfg" "$1.efi"
}
