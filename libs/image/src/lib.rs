//! Image sources, checksums and ISO layout.
