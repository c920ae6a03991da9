//! A minimal ISO, and serving one.

use axum::{
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Response},
};

const SECTOR: usize = 2048;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Names {
    Plain,
    RockRidge,
    Joliet,
}

/// A volume with `vmlinuz`, `initrd` and the menu at a path of three parts.
pub fn build(names: Names, path: [&str; 3], menu: &str) -> Vec<u8> {
    let record = |name: &str, sector: u32, length: usize| {
        let identifier: Vec<u8> = match names {
            Names::Plain => format!("{};1", name.to_uppercase()).into(),
            Names::RockRidge => format!("F{sector}").into(),
            Names::Joliet => name.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        };
        let mut record = vec![0; 33];
        record[2..6].copy_from_slice(&sector.to_le_bytes());
        record[10..14].copy_from_slice(&(length as u32).to_le_bytes());
        record[32] = identifier.len() as u8;
        record.extend(identifier);
        record.resize(record.len().next_multiple_of(2), 0);
        if names == Names::RockRidge {
            record.extend([b"NM", &[5 + name.len() as u8, 1, 0][..], name.as_bytes()].concat());
        }
        record[0] = record.len() as u8;
        record
    };
    let root = [record(path[0], 21, SECTOR), record("vmlinuz", 24, 1), record("initrd", 25, 1)];
    let kind: &[u8] = if names == Names::Joliet { b"\x02CD001" } else { b"\x01CD001" };
    let mut iso = vec![0; 61 * SECTOR];
    for (sector, offset, bytes) in [
        (16, 0, kind),
        (16, 88, b"%/E"),
        (16, 156, &record("", 20, SECTOR)),
        (17, 0, b"\0CD001\x01EL TORITO SPECIFICATION"),
        (18, 0, b"\xffCD001"),
        (20, 0, &root.concat()),
        (21, 0, &record(path[1], 22, SECTOR)),
        (22, 0, &record(path[2], 60, menu.len())),
        (60, 0, menu.as_bytes()),
    ] {
        iso[sector * SECTOR + offset..][..bytes.len()].copy_from_slice(bytes);
    }
    iso
}

pub fn serve(file: &[u8], headers: &HeaderMap) -> Response {
    let Some(range) = headers.get("range") else { return file.to_vec().into_response() };
    let (first, last) = range.to_str().unwrap()["bytes=".len()..].split_once('-').unwrap();
    let piece = &file[first.parse::<usize>().unwrap()..=last.parse().unwrap()];
    (StatusCode::PARTIAL_CONTENT, piece.to_vec()).into_response()
}
