//! ISO 9660 images with Rock Ridge and Joliet names, laid out without reading any file.
//!
//! The layout depends only on the names and sizes of the files and the order they were added in.

mod descriptor;
mod hierarchy;
mod record;

use std::collections::BTreeMap;

use bytes::Bytes;
use ferric_model::{Error, Result};

use self::{
    hierarchy::Hierarchy,
    record::{Naming, Place},
};

const SECTOR: usize = 2048;
const SYSTEM_AREA_SECTORS: u32 = 16;
/// Some readers fetch ahead, and fail on the last file unless something follows it.
const TRAILING_SECTORS: u32 = 150;

const MAX_DEPTH: usize = 8;
/// Joliet's limit.
const MAX_NAME_LENGTH: usize = 64;
/// Keeps the numbers of directories within their 16 bits.
const MAX_FILES: usize = 4096;

/// A stretch of an image. `F` is the caller's way to refer to a file.
#[derive(Clone, PartialEq, Eq)]
pub enum Extent<F> {
    Bytes(Bytes),
    Zeros(u64),
    File { file: F, size: u64 },
}

impl<F> Extent<F> {
    pub fn size(&self) -> u64 {
        match self {
            Self::Bytes(bytes) => bytes.len() as u64,
            Self::Zeros(size) | Self::File { size, .. } => *size,
        }
    }
}

/// An index into a volume's directories or files.
#[derive(Clone, Copy)]
enum Child {
    Directory(usize),
    File(usize),
}

type Directory = BTreeMap<String, Child>;

pub struct Volume<F> {
    label: &'static str,
    /// The root comes first.
    directories: Vec<Directory>,
    files: Vec<Extent<F>>,
    boot_image: Option<usize>,
}

impl<F> Volume<F> {
    /// Joliet keeps 16 characters of the label.
    pub fn new(label: &'static str) -> Self {
        Self { label, directories: vec![Directory::new()], files: Vec::new(), boot_image: None }
    }

    /// Adds a file and the directories that lead to it.
    pub fn add(&mut self, path: &str, content: Extent<F>) -> Result<()> {
        let refuse = |fault| Err(Error::invalid(format!("{path:?} cannot go in an ISO: {fault}")));
        let names: Vec<_> = path.strip_prefix('/').unwrap_or(path).split('/').collect();
        let Some((name, parents)) = names.split_last().filter(|_| names.iter().all(is_name)) else {
            return refuse(
                "each name must be 1 to 64 printable ASCII characters other than * : ; ? \\, \
                 and cannot be . or ..",
            );
        };
        if names.len() > MAX_DEPTH {
            return refuse("it is more than 8 levels deep");
        }
        if content.size() > u32::MAX.into() {
            return refuse("it is 4 GiB or larger");
        }
        if self.files.len() == MAX_FILES {
            return refuse("there are 4096 files already");
        }

        let mut at = 0;
        for parent in parents {
            let new = self.directories.len();
            match self.directories[at].entry((*parent).to_owned()).or_insert(Child::Directory(new))
            {
                Child::Directory(index) => at = *index,
                Child::File(_) => return refuse("one of its directories is a file"),
            }
            if at == new {
                self.directories.push(Directory::new());
            }
        }
        if self.directories[at].contains_key(*name) {
            return refuse("the name is taken");
        }
        self.directories[at].insert((*name).to_owned(), Child::File(self.files.len()));
        self.files.push(content);
        Ok(())
    }

    /// Adds a FAT image and points an El Torito entry for UEFI at it.
    pub fn add_uefi_boot_image(&mut self, path: &str, content: Extent<F>) -> Result<()> {
        self.add(path, content)?;
        self.boot_image = Some(self.files.len() - 1);
        Ok(())
    }

    /// The image, from its first byte to its last.
    pub fn lay_out(self) -> Result<Vec<Extent<F>>> {
        // Two volume descriptors and a terminator, and for booting a third and its catalogue.
        let headers = if self.boot_image.is_some() { 5 } else { 3 };
        let mut space = Space { next: SYSTEM_AREA_SECTORS + headers };
        let catalogue_sector = space.next - 1;
        let primary = Hierarchy::plan(Naming::RockRidge, &self.directories, &mut space)?;
        let joliet = Hierarchy::plan(Naming::Joliet, &self.directories, &mut space)?;
        let places = self.files.iter().map(|file| space.take(file.size()));
        let places = places.collect::<Result<Vec<_>>>()?;
        space.take(bytes_in(TRAILING_SECTORS))?;
        let boot_image = self.boot_image.map(|index| places[index]);

        let mut blocks = vec![descriptor::volume(&primary, self.label, space.next)];
        blocks.extend(boot_image.map(|_| descriptor::boot_record(catalogue_sector)));
        blocks.push(descriptor::volume(&joliet, self.label, space.next));
        blocks.push(descriptor::terminator());
        blocks.extend(boot_image.map(descriptor::boot_catalogue));
        blocks.extend(primary.blocks(&places));
        blocks.extend(joliet.blocks(&places));

        let mut image = vec![Extent::Zeros(bytes_in(SYSTEM_AREA_SECTORS))];
        for mut block in blocks {
            let size = block.len() as u64;
            block.truncate(block.iter().rposition(|byte| *byte != 0).map_or(0, |last| last + 1));
            push_padded(&mut image, Extent::Bytes(block.into()), size);
        }
        for file in self.files {
            let size = file.size();
            push_padded(&mut image, file, size);
        }
        image.push(Extent::Zeros(bytes_in(TRAILING_SECTORS)));
        image.retain(|extent| extent.size() > 0);
        Ok(image)
    }
}

fn is_name(name: &&str) -> bool {
    (1..=MAX_NAME_LENGTH).contains(&name.len())
        && !matches!(*name, "." | "..")
        && name.bytes().all(|byte| matches!(byte, b' '..=b'~') && !b"*:;?\\".contains(&byte))
}

fn bytes_in(sectors: u32) -> u64 {
    u64::from(sectors) * SECTOR as u64
}

/// Appends `extent`, and zeros to fill the sectors that `size` bytes take.
fn push_padded<F>(image: &mut Vec<Extent<F>>, extent: Extent<F>, size: u64) {
    let padding = size.next_multiple_of(SECTOR as u64) - extent.size();
    image.extend([extent, Extent::Zeros(padding)]);
}

/// Hands out sectors in order.
struct Space {
    next: u32,
}

impl Space {
    fn take(&mut self, size: u64) -> Result<Place> {
        let too_large = || Error::invalid("The files are too large for an ISO");
        let place = Place { sector: self.next, size: size.try_into().map_err(|_| too_large())? };
        self.next =
            self.next.checked_add(place.size.div_ceil(SECTOR as u32)).ok_or_else(too_large)?;
        Ok(place)
    }
}
