//! The frozen description of an artefact's bytes.
//!
//! Manifests outlive the release that wrote them. They list finished extents, not the inputs of
//! a layout, so a later change to the layout cannot alter an ISO that a BMC is reading. A change
//! of format needs a new version, and this one must stay readable.

use base64::{Engine, prelude::BASE64_STANDARD};
use ferric_image::{Source, cache::Content, iso::Extent};
use ferric_model::{Error, Result};
use serde::{Deserialize, Serialize};

const VERSION: u32 = 1;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Iso,
    Image,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Iso => "iso",
            Self::Image => "image",
        }
    }

    /// What follows the key in the URL.
    pub fn suffix(self) -> &'static str {
        match self {
            Self::Iso => ".iso",
            Self::Image => "",
        }
    }

    pub fn media_type(self) -> &'static str {
        match self {
            Self::Iso => "application/x-iso9660-image",
            Self::Image => "application/octet-stream",
        }
    }
}

/// A file that any replica can get again.
#[derive(Clone)]
pub struct Input {
    pub source: Source,
    pub content: Content,
}

impl From<Input> for Extent<Input> {
    fn from(file: Input) -> Self {
        Self::File { size: file.content.size, file }
    }
}

pub struct Manifest {
    pub kind: Kind,
    pub extents: Vec<Extent<Input>>,
    /// The span that prepared it, if that was sampled. Downloads show beneath it.
    pub traceparent: Option<String>,
}

#[derive(Deserialize)]
struct Header {
    version: u32,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u32,
    kind: Kind,
    extents: Vec<StoredExtent>,
    #[serde(skip_serializing_if = "Option::is_none")]
    traceparent: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum StoredExtent {
    Base64(String),
    Zeros(u64),
    File { source: Source, sha256: String, size: u64 },
}

impl Manifest {
    pub fn encode(self) -> Result<Vec<u8>> {
        let extents = self.extents.into_iter().map(|extent| match extent {
            Extent::Bytes(bytes) => StoredExtent::Base64(BASE64_STANDARD.encode(bytes)),
            Extent::Zeros(size) => StoredExtent::Zeros(size),
            Extent::File { file: Input { source, content }, size } => {
                StoredExtent::File { source, sha256: content.sha256, size }
            }
        });
        let (kind, traceparent) = (self.kind, self.traceparent);
        let stored = Stored { version: VERSION, kind, extents: extents.collect(), traceparent };
        serde_json::to_vec(&stored).map_err(Error::internal)
    }

    pub fn decode(bytes: &[u8]) -> Result<Self> {
        // A parser's own message could quote the manifest, which is secret.
        let damaged = || Error::internal("The artefact's manifest is damaged");
        let Header { version } = serde_json::from_slice(bytes).map_err(|_| damaged())?;
        if version != VERSION {
            return Err(Error::internal(format!(
                "The artefact's manifest has format {version}, and this release reads {VERSION}; \
                 upgrade this image server"
            )));
        }
        let Stored { kind, extents, traceparent, .. } =
            serde_json::from_slice(bytes).map_err(|_| damaged())?;
        let extents = extents.into_iter().map(|extent| match extent {
            StoredExtent::Base64(text) => {
                Some(Extent::Bytes(BASE64_STANDARD.decode(text).ok()?.into()))
            }
            StoredExtent::Zeros(size) => Some(Extent::Zeros(size)),
            StoredExtent::File { source, sha256, size } => {
                Some(Input { source, content: Content { sha256, size } }.into())
            }
        });
        Ok(Self { kind, extents: extents.collect::<Option<_>>().ok_or_else(damaged)?, traceparent })
    }

    pub fn size(&self) -> u64 {
        self.extents.iter().map(Extent::size).sum()
    }
}
