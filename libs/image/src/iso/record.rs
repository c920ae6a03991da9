//! Directory records (ECMA-119, 9.1) and their Rock Ridge entries.

/// Every date in an image: the start of 2000, UTC.
const DATE: [u8; 7] = [100, 1, 1, 0, 0, 0, 0];

/// The identifiers of a directory's records for itself and its parent.
pub const SELF: &[u8] = &[0];
pub const PARENT: &[u8] = &[1];

/// An image has its directories twice, once with each kind of name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Naming {
    RockRidge,
    Joliet,
}

impl Naming {
    pub fn encode(self, text: &str) -> Vec<u8> {
        match self {
            Self::RockRidge => text.into(),
            Self::Joliet => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        }
    }
}

#[derive(Clone, Copy, Default)]
pub struct Place {
    pub sector: u32,
    pub size: u32,
}

#[derive(Clone, Copy)]
pub enum Kind {
    File,
    Directory { subdirectories: u32 },
}

pub fn both_endian_16(number: u16) -> Vec<u8> {
    [number.to_le_bytes(), number.to_be_bytes()].concat()
}

pub fn both_endian_32(number: u32) -> Vec<u8> {
    [number.to_le_bytes(), number.to_be_bytes()].concat()
}

/// The limit on the length of names keeps a record within its 255 bytes.
pub fn record(identifier: &[u8], place: Place, kind: Kind, system_use: &[u8]) -> Vec<u8> {
    let flags = if matches!(kind, Kind::File) { 0 } else { 2 };
    let mut record = vec![0, 0];
    record.extend(both_endian_32(place.sector));
    record.extend(both_endian_32(place.size));
    record.extend(DATE);
    record.extend([flags, 0, 0]);
    record.extend(both_endian_16(1)); // volume sequence number
    record.push(identifier.len() as u8);
    for field in [identifier, system_use] {
        record.extend(field);
        record.resize(record.len().next_multiple_of(2), 0);
    }
    record[0] = record.len() as u8;
    record
}

/// The entries that make a file root's, readable by all, and give it its real name.
/// Those of the root's own record also announce the extension.
pub fn rock_ridge(name: Option<&str>, kind: Kind, announce: bool) -> Vec<u8> {
    let (mode, links) = match kind {
        Kind::File => (0o100_444, 1),
        Kind::Directory { subdirectories } => (0o040_555, 2 + subdirectories),
    };
    let mut entries = Vec::new();
    let mut add = |signature: &[u8; 2], fields: &[&[u8]]| {
        let data = fields.concat();
        entries.extend(signature);
        entries.extend([data.len() as u8 + 4, 1]);
        entries.extend(data);
    };
    if announce {
        add(b"SP", &[&[0xBE, 0xEF, 0]]);
    }
    // Which entries follow: PX and TF, and perhaps NM.
    add(b"RR", &[&[if name.is_some() { 0x89 } else { 0x81 }]]);
    add(b"PX", &[&[mode, links, 0, 0].map(both_endian_32).concat()]);
    // The times of modification, access and attribute change.
    add(b"TF", &[&[0x0E], &DATE, &DATE, &DATE]);
    if let Some(name) = name {
        add(b"NM", &[&[0], name.as_bytes()]);
    }
    if announce {
        // Without the optional description and source, it needs no continuation area.
        add(b"ER", &[&[10, 0, 0, 1], b"RRIP_1991A"]);
    }
    entries
}
