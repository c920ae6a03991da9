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
        /// The authorities that sign the certificates of services, in PEM.
        mesh_ca_file: PathBuf = "$key_dir/mesh-ca.pem";
        /// This service's certificate chain, for both serving and calling.
        mesh_cert_file: PathBuf = "$key_dir/mesh-cert.pem";
        /// Its private key.
        mesh_key_file: PathBuf = "$key_dir/mesh-key.pem";
        /// The DNS name that every service's certificate must carry. It need not resolve.
        mesh_name: String = "mesh.ferric.internal", check not_empty;
    }
}

section! {
    ImageServer = "image_server" {
        /// The address from which servers and BMCs fetch boot media and images.
        host_ip: IpAddr = "$my_ip";
        /// The port from which they fetch them.
        port: u16 = "6180";
        /// The port that conductors call.
        grpc_port: u16 = "6181";
        /// Where conductors find image servers that Consul does not list, as `HOST:PORT`. Unset: this file's `host_ip` and `grpc_port`.
        addresses: Vec<String>;
        /// Where downloaded images are kept.
        cache_dir: PathBuf = "$state_path/cache";
        /// The size in MiB above which images that are not in use are dropped.
        cache_size: u64 = "20480";
    }
}
