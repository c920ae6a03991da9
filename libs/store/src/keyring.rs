//! The keys that encrypt secrets at rest.
//!
//! A sealed value is a format byte, the key's number (4 bytes, big-endian), a random salt (24 bytes)
//! and the AES-256-GCM ciphertext with its tag. Each value has a key of its own, derived by
//! HKDF-SHA-256 from the salt and the value's place, so it opens in no other row or field.

use std::{
    collections::BTreeMap,
    fs::{DirBuilder, File},
    io::{self, Write},
    os::unix::fs::DirBuilderExt,
    path::Path,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use diesel::prelude::*;
use ferric_model::{Error, Result, Secret};
use ring::{aead, hkdf};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{connection::Db, database::Outcome, schema::canaries};

const FILE_NAME: &str = "data-keyring.json";
const FORMAT: u8 = 1;
const CANARY: Place = Place("canaries.sealed", "1");

/// A column and the key of a row.
#[derive(Clone, Copy)]
pub struct Place<'a>(pub &'static str, pub &'a str);

#[derive(Serialize, Deserialize)]
pub struct Keyring {
    /// The key that seals. Any of them opens.
    active: u32,
    /// In base64.
    keys: BTreeMap<u32, Secret>,
}

/// Loads the keyring and shows that it is this database's, or gives a new database its keyring.
pub fn prove(db: &mut Db, key_dir: &Path) -> Outcome<Keyring> {
    let path = key_dir.join(FILE_NAME);
    let mistake =
        |cause: &str| Error::invalid(format!("The data keyring {} {cause}.", path.display()));
    let canary: Option<Vec<u8>> = canaries::table.select(canaries::sealed).first(db).optional()?;
    if canary.is_none() && !path.exists() {
        create(key_dir, &path).map_err(|cause| mistake(&format!("cannot be written: {cause}")))?;
    }
    let restore =
        "Restore the keyring that this database was made with, or correct [secrets] key_dir";
    let text = std::fs::read(&path)
        .map_err(|cause| mistake(&format!("cannot be read: {cause}. {restore}")))?;
    let keyring: Keyring =
        serde_json::from_slice(&text).map_err(|_| mistake(&format!("is damaged. {restore}")))?;
    if let Some(sealed) = canary {
        keyring
            .open(CANARY, sealed)
            .map_err(|_| mistake(&format!("does not open this database. {restore}")))?;
    } else {
        let row = (canaries::id.eq(1), canaries::sealed.eq(keyring.seal(CANARY, b"")?));
        diesel::insert_into(canaries::table).values(row).execute(db)?;
    }
    Ok(keyring)
}

/// The file appears whole or not at all, and is on disk before anything is sealed with it.
fn create(key_dir: &Path, path: &Path) -> io::Result<()> {
    let key = Secret::new(BASE64_STANDARD.encode(rand::random::<[u8; 32]>()));
    let keyring = Keyring { active: 1, keys: [(1, key)].into() };
    DirBuilder::new().recursive(true).mode(0o700).create(key_dir)?;
    let mut file = tempfile::NamedTempFile::new_in(key_dir)?;
    file.write_all(&serde_json::to_vec_pretty(&keyring)?)?;
    file.as_file().sync_all()?;
    file.persist_noclobber(path)?;
    File::open(key_dir)?.sync_all()
}

impl Keyring {
    pub fn seal(&self, place: Place, clear: &[u8]) -> Result<Vec<u8>> {
        let salt: [u8; 24] = rand::random();
        let mut sealed = [&[FORMAT][..], &self.active.to_be_bytes(), &salt, clear].concat();
        let body = sealed.len() - clear.len();
        let tag = self
            .derive(self.active, &salt, place)
            .and_then(|key| {
                key.seal_in_place_separate_tag(nonce(), aead::Aad::empty(), &mut sealed[body..])
                    .ok()
            })
            .ok_or_else(|| Error::internal("The data keyring lacks its active key."))?;
        sealed.extend(tag.as_ref());
        Ok(sealed)
    }

    pub fn open(&self, place: Place, mut sealed: Vec<u8>) -> Result<Vec<u8>> {
        let mut attempt = || {
            let ([FORMAT], rest) = sealed.split_first_chunk_mut::<1>()? else { return None };
            let (number, rest) = rest.split_first_chunk_mut::<4>()?;
            let (salt, body) = rest.split_first_chunk_mut::<24>()?;
            let key = self.derive(u32::from_be_bytes(*number), salt, place)?;
            Some(key.open_in_place(nonce(), aead::Aad::empty(), body).ok()?.to_vec())
        };
        attempt().ok_or_else(|| {
            Error::internal(format!(
                "The data keyring does not open {} of row {}.",
                place.0, place.1
            ))
        })
    }

    pub fn seal_json(&self, place: Place, value: &impl Serialize) -> Result<Vec<u8>> {
        self.seal(place, &serde_json::to_vec(value).map_err(Error::internal)?)
    }

    pub fn open_json<T: DeserializeOwned>(&self, place: Place, sealed: Vec<u8>) -> Result<T> {
        // The parser's own message may quote what it read.
        serde_json::from_slice(&self.open(place, sealed)?).map_err(|_| {
            Error::internal(format!("{} of row {} is not readable.", place.0, place.1))
        })
    }

    fn derive(&self, number: u32, salt: &[u8], place: Place) -> Option<aead::LessSafeKey> {
        let root = BASE64_STANDARD.decode(self.keys.get(&number)?.expose()).ok()?;
        let info = [place.0.as_bytes(), b"\0", place.1.as_bytes()];
        let pseudorandom = hkdf::Salt::new(hkdf::HKDF_SHA256, salt).extract(&root);
        Some(aead::LessSafeKey::new(pseudorandom.expand(&info, &aead::AES_256_GCM).ok()?.into()))
    }
}

/// A derived key seals one value, so its nonce can be constant.
fn nonce() -> aead::Nonce {
    aead::Nonce::assume_unique_for_key([0; aead::NONCE_LEN])
}
