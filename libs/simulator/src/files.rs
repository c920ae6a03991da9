//! The boot files and the tenant image. They have the right formats, and no code in them.

use std::{net::SocketAddr, sync::Arc};

use axum::{
    body::Bytes,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use ring::digest::{SHA256, digest};

use crate::{
    Object,
    http::{Call, Handler},
};

const KERNEL: &str = "ipa.kernel";
const RAMDISK: &str = "ipa.initramfs";
const BOOTLOADER: &str = "esp.img";
const IMAGE: &str = "tenant.img";
const CHECKSUMS: &str = "SHA256SUMS";
const SECTOR: usize = 512;
const SECTORS: u8 = 128;

pub(crate) struct Files {
    address: SocketAddr,
    checksum: String,
    contents: [(&'static str, Bytes); 5],
}

impl Files {
    pub fn new(address: SocketAddr) -> Self {
        let image = disk_image();
        let checksum = hex::encode(digest(&SHA256, &image));
        let contents = [
            (KERNEL, "A simulated kernel\n".repeat(256).into()),
            (RAMDISK, "A simulated ramdisk\n".repeat(256).into()),
            (BOOTLOADER, system_partition().into()),
            (IMAGE, image.into()),
            (CHECKSUMS, format!("{checksum}  {IMAGE}\n").into()),
        ];
        Self { address, checksum, contents }
    }

    fn url(&self, name: &str) -> String {
        format!("http://{}/{name}", self.address)
    }

    pub fn driver_info(&self) -> [(&'static str, String); 3] {
        [("deploy_kernel", KERNEL), ("deploy_ramdisk", RAMDISK), ("bootloader", BOOTLOADER)]
            .map(|(field, name)| (field, self.url(name)))
    }

    pub fn instance_info(&self) -> Object {
        let fields = [("image_source", self.url(IMAGE)), ("image_checksum", self.checksum.clone())];
        fields.into_iter().map(|(name, value)| (name.to_owned(), value.into())).collect()
    }

    pub fn checksum_url(&self) -> String {
        self.url(CHECKSUMS)
    }
}

impl Handler for Files {
    async fn answer(self: Arc<Self>, call: Call) -> Option<Response> {
        let wanted = call.uri.path().trim_start_matches('/');
        let headers = [(header::LAST_MODIFIED, "Thu, 01 Jan 2026 00:00:00 GMT")];
        Some(match self.contents.iter().find(|(name, _)| *name == wanted) {
            Some((_, bytes)) => (headers, bytes.clone()).into_response(),
            None => StatusCode::NOT_FOUND.into_response(),
        })
    }
}

/// 64 KiB of zeros with a boot signature and the given bytes at their offsets.
fn volume(parts: &[(usize, &[u8])]) -> Vec<u8> {
    let mut volume = vec![0; usize::from(SECTORS) * SECTOR];
    for (offset, bytes) in parts.iter().chain(&[(510, &[0x55, 0xaa][..])]) {
        volume[*offset..][..bytes.len()].copy_from_slice(bytes);
    }
    volume
}

/// A raw disk whose master boot record has one Linux partition.
fn disk_image() -> Vec<u8> {
    let partition = [0x80, 0, 2, 0, 0x83, 2, 2, 0, 1, 0, 0, 0, SECTORS - 1, 0, 0, 0];
    volume(&[(446, &partition), (SECTOR, b"A simulated tenant\n")])
}

/// A FAT12 volume with `EFI/BOOT/BOOTX64.EFI`. Its sectors are the boot sector, the table, the root
/// directory, and then clusters 2, 3 and 4.
fn system_partition() -> Vec<u8> {
    let entry = |name: &[u8; 11], attributes: u8, cluster: u8, size: u8| {
        [&name[..], &[attributes], &[0; 14], &[cluster, 0, size, 0, 0, 0]].concat()
    };
    let folder = |name, cluster| entry(name, 0x10, cluster, 0);
    let inside = |own, parent, child| {
        [folder(b".          ", own), folder(b"..         ", parent), child].concat()
    };
    volume(&[
        (0, b"\xeb\x3c\x90FERRIC  "),
        (11, &[0, 2, 1, 1, 0, 1, 16, 0, SECTORS, 0, 0xf8, 1, 0, 32, 0, 2, 0]),
        (38, b"\x29\0\0\0\0NO NAME    FAT12   "),
        (SECTOR, &[0xf8, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x0f]),
        (2 * SECTOR, &folder(b"EFI        ", 2)),
        (3 * SECTOR, &inside(2, 0, folder(b"BOOT       ", 3))),
        (4 * SECTOR, &inside(3, 2, entry(b"BOOTX64 EFI", 0x20, 4, 2))),
        (5 * SECTOR, b"MZ"),
    ])
}
