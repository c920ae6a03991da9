//! `[api]` and `[service_catalog]`.

use std::{net::IpAddr, time::Duration};

use url::Url;

use crate::config::value::positive;

section! {
    Api = "api" {
        /// The address that the API listens on.
        host_ip: IpAddr = "127.0.0.1", ironic "0.0.0.0";
        /// The port that the API listens on.
        port: u16 = "6385";
        /// The most items in one page of a list.
        max_limit: usize = "1000", check positive;
        /// The base of the links in replies, for an API behind a proxy. Unset: the request's host.
        public_endpoint: Option<Url>;
        /// Serve lookup, heartbeat and continue_inspection, which agents call without a user.
        enable_ramdisk_endpoints: bool = "true";
        /// Answer a lookup only for a node whose state expects an agent.
        restrict_lookup: bool = "true";
        /// The longest time that an agent is told to leave between heartbeats.
        ramdisk_heartbeat_timeout: Duration = "300", check positive;
    }
}

section! {
    ServiceCatalog = "service_catalog" {
        /// The API's URL as agents reach it.
        endpoint_override: Option<Url>;
    }
}
