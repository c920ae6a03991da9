//! One set of directories and its path tables (ECMA-119, 6.8 and 6.9).

use std::collections::BTreeMap;

use ferric_model::Result;

use super::{
    Child, Directory, SECTOR, Space,
    record::{Kind, Naming, PARENT, Place, SELF, record, rock_ridge},
};

pub struct Hierarchy<'a> {
    pub naming: Naming,
    /// Little-endian, then big-endian.
    pub path_tables: [Place; 2],
    /// In the order of the path table: by level, then by parent, then by identifier.
    listings: Vec<Listing<'a>>,
}

struct Listing<'a> {
    identifier: Vec<u8>,
    parent: usize,
    place: Place,
    entries: Vec<Entry<'a>>,
}

struct Entry<'a> {
    identifier: Vec<u8>,
    name: &'a str,
    /// A directory is given by its index in `listings`.
    child: Child,
}

impl<'a> Hierarchy<'a> {
    pub fn plan(naming: Naming, directories: &'a [Directory], space: &mut Space) -> Result<Self> {
        let listing = |identifier: &[u8], parent, directory| Listing {
            identifier: identifier.to_vec(),
            parent,
            place: Place::default(),
            entries: entries(naming, directory),
        };
        let mut listings = vec![listing(SELF, 0, &directories[0])];
        for at in 0..directories.len() {
            let mut entries = std::mem::take(&mut listings[at].entries);
            for entry in &mut entries {
                if let Child::Directory(index) = entry.child {
                    entry.child = Child::Directory(listings.len());
                    listings.push(listing(&entry.identifier, at, &directories[index]));
                }
            }
            listings[at].entries = entries;
        }

        // No size depends on a place, so a draft with blank places measures each block.
        let mut hierarchy = Self { naming, path_tables: Default::default(), listings };
        let table_size = hierarchy.path_table(false).len() as u64;
        hierarchy.path_tables = [space.take(table_size)?, space.take(table_size)?];
        for at in 0..hierarchy.listings.len() {
            let draft = hierarchy.directory(at, &|_| Place::default());
            hierarchy.listings[at].place = space.take(draft.len() as u64)?;
        }
        Ok(hierarchy)
    }

    /// The path tables and directories, in the order in which they took their space.
    pub fn blocks(&self, files: &[Place]) -> Vec<Vec<u8>> {
        let directories =
            (0..self.listings.len()).map(|at| self.directory(at, &|file| files[file]));
        [self.path_table(false), self.path_table(true)].into_iter().chain(directories).collect()
    }

    pub fn root_record(&self) -> Vec<u8> {
        let (place, kind) = self.describe(0);
        record(SELF, place, kind, &[])
    }

    fn describe(&self, at: usize) -> (Place, Kind) {
        let Listing { place, entries, .. } = &self.listings[at];
        let nested = entries.iter().filter(|entry| matches!(entry.child, Child::Directory(_)));
        (*place, Kind::Directory { subdirectories: nested.count() as u32 })
    }

    fn directory(&self, at: usize, place_of_file: &dyn Fn(usize) -> Place) -> Vec<u8> {
        let mut block = Vec::new();
        let mut add = |identifier: &[u8], name, child| {
            let (place, kind) = match child {
                Child::Directory(index) => self.describe(index),
                Child::File(index) => (place_of_file(index), Kind::File),
            };
            let system_use = match self.naming {
                Naming::RockRidge => rock_ridge(name, kind, at == 0 && identifier == SELF),
                Naming::Joliet => Vec::new(),
            };
            let record = record(identifier, place, kind, &system_use);
            // A record may not cross into the next sector.
            if block.len() % SECTOR + record.len() > SECTOR {
                block.resize(block.len().next_multiple_of(SECTOR), 0);
            }
            block.extend(record);
        };
        let listing = &self.listings[at];
        add(SELF, None, Child::Directory(at));
        add(PARENT, None, Child::Directory(listing.parent));
        for entry in &listing.entries {
            add(&entry.identifier, Some(entry.name), entry.child);
        }
        block.resize(block.len().next_multiple_of(SECTOR), 0);
        block
    }

    fn path_table(&self, big_endian: bool) -> Vec<u8> {
        let mut table = Vec::new();
        for listing in &self.listings {
            let (sector, parent) = (listing.place.sector, listing.parent as u16 + 1);
            table.extend([listing.identifier.len() as u8, 0]);
            table.extend(if big_endian { sector.to_be_bytes() } else { sector.to_le_bytes() });
            table.extend(if big_endian { parent.to_be_bytes() } else { parent.to_le_bytes() });
            table.extend(&listing.identifier);
            table.resize(table.len().next_multiple_of(2), 0);
        }
        table
    }
}

/// A directory's entries, in the order of their identifiers.
fn entries(naming: Naming, directory: &Directory) -> Vec<Entry<'_>> {
    let mut sorted = BTreeMap::new();
    for (position, (name, &child)) in directory.iter().enumerate() {
        let (key, identifier) = match naming {
            Naming::Joliet => ((name.clone(), String::new()), name.clone()),
            Naming::RockRidge => {
                let (mut stem, extension) = plain_name(name, child);
                // A number goes beyond the length at which stems are cut, so it cannot clash again.
                if sorted.contains_key(&(stem.clone(), extension.clone())) {
                    stem = format!("{stem:_<PLAIN_STEM$}{position}");
                }
                let identifier = match child {
                    Child::Directory(_) => stem.clone(),
                    Child::File(_) => format!("{stem}.{extension};1"),
                };
                ((stem, extension), identifier)
            }
        };
        sorted.insert(key, Entry { identifier: naming.encode(&identifier), name, child });
    }
    sorted.into_values().collect()
}

/// With four digits to tell names apart, these make the 30 characters of interchange level 2.
const PLAIN_STEM: usize = 21;
const PLAIN_EXTENSION: usize = 5;

/// The stem and extension that a reader sees if it knows neither Rock Ridge nor Joliet.
fn plain_name(name: &str, child: Child) -> (String, String) {
    let plain = |text: &str, length| {
        let allowed =
            |c: char| if c.is_ascii_alphanumeric() { c.to_ascii_uppercase() } else { '_' };
        text.chars().take(length).map(allowed).collect()
    };
    let (stem, extension) = match (child, name.rsplit_once('.')) {
        (Child::File(_), Some(parts @ (stem, _))) if !stem.is_empty() => parts,
        _ => (name, ""),
    };
    (plain(stem, PLAIN_STEM), plain(extension, PLAIN_EXTENSION))
}
