//! Image sources, checksums, the file cache and ISO layout.

pub mod boot_iso;
pub mod cache;
pub mod checksum;
pub mod config_drive;
pub mod iso;
pub mod kernel_arguments;
mod source;

pub use checksum::Checksum;
pub use source::Source;
