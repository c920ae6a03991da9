//! `[json_rpc]` and `[consul]`.

use std::{net::IpAddr, path::PathBuf, time::Duration};

use ferric_model::Secret;
use url::Url;

use crate::config::value::positive;

choices!(RpcAuth { MutualTls = "mutual_tls", NoAuth = "noauth", HttpBasic = "http_basic", Keystone = "keystone" });

section! {
    JsonRpc = "json_rpc" {
        /// The address that a conductor listens on for gateways.
        host_ip: IpAddr = "$my_ip", ironic "::";
        /// Its port.
        port: u16 = "8089";
        /// Who may call a conductor. `noauth` is plain HTTP for anyone. Separate services refuse the other two.
        auth_strategy: RpcAuth = "mutual_tls", ironic "$auth_strategy";
    }
}

section! {
    Consul = "consul" {
        /// The Consul agent, as in `http://127.0.0.1:8500`. Unset: the service registers nowhere.
        url: Option<Url>;
        /// The ACL token.
        token: Option<Secret>;
        /// The authorities to trust for an `https` agent. Unset: the machine's.
        ca_file: Option<PathBuf>;
        /// How long a service that has stopped reporting stays healthy.
        check_ttl: Duration = "10", check positive;
    }
}
