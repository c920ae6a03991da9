//! `[database]`, `[secrets]` and `[image_server]`.

use std::{net::IpAddr, path::PathBuf};

use ferric_model::Secret;

use crate::config::value::{not_empty, positive};

section! {
    Database = "database" {
        /// `sqlite:///PATH` or `mysql://USER:PASSWORD@HOST/NAME`. Write a dollar sign as `$$`.
        connection: Secret = "sqlite:///$state_path/ferric.sqlite", ironic "", check not_empty;
        /// The most connections in one process's pool.
        max_pool_size: u32 = "16", ironic "5", check positive;
    }
}

section! {
    Secrets = "secrets" {
        /// The keys that encrypt secrets in the database. Back them up: nothing else can read it.
        key_dir: PathBuf = "$state_path/keys";
    }
}

section! {
    ImageServer = "image_server" {
        /// The address from which servers and BMCs fetch boot media and images.
        host_ip: IpAddr = "$my_ip";
        /// The port from which they fetch them.
        port: u16 = "6180";
        /// Where downloaded images are kept.
        cache_dir: PathBuf = "$state_path/cache";
        /// The size in MiB above which images that are not in use are dropped.
        cache_size: u64 = "20480";
    }
}
