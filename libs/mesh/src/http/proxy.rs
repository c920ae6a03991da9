//! The proxy variables, read as Python's `requests` reads them, so that a site's settings carry over.
//!
//! reqwest's own reading prefers the upper-case names and knows no `host:port` exemptions.

use std::{env, net::IpAddr, sync::LazyLock};

use ipnet::IpNet;
use reqwest::{ClientBuilder, Proxy};
use url::Url;

/// A proxy would take these for its own machine.
const LOOPBACK: [&str; 3] = ["localhost", "127.0.0.0/8", "::1/128"];

struct Proxies {
    http: Option<String>,
    https: Option<String>,
    exempt: String,
}

static PROXIES: LazyLock<Proxies> = LazyLock::new(|| {
    let proxy = |name| {
        let address = variable(name).or_else(|| variable("all_proxy"))?;
        Some(if address.contains("://") { address } else { format!("http://{address}") })
    };
    Proxies {
        http: proxy("http_proxy"),
        https: proxy("https_proxy"),
        exempt: variable("no_proxy").unwrap_or_default().to_lowercase(),
    }
});

fn variable(name: &str) -> Option<String> {
    let value = env::var(name).or_else(|_| env::var(name.to_uppercase()));
    value.ok().filter(|value| !value.is_empty())
}

pub(super) fn apply(builder: ClientBuilder) -> ClientBuilder {
    let Proxies { http, https, exempt } = &*PROXIES;
    if http.is_none() && https.is_none() {
        return builder.no_proxy();
    }
    builder.proxy(Proxy::custom(move |url| {
        let proxy = if url.scheme() == "https" { https } else { http };
        let mut exemptions = exempt.split(',').chain(LOOPBACK);
        proxy.clone().filter(|_| !exemptions.any(|entry| covers(entry.trim(), url)))
    }))
}

/// Whether one entry of `no_proxy` names the URL's host, its domain or its network.
fn covers(entry: &str, url: &Url) -> bool {
    let (Some(host), Some(port)) = (url.host_str(), url.port_or_known_default()) else {
        return false;
    };
    let bare = host.trim_matches(['[', ']']);
    if let (Ok(network), Ok(address)) = (entry.parse::<IpNet>(), bare.parse::<IpAddr>()) {
        return network.contains(&address);
    }
    let domain = entry.trim_start_matches('.');
    let within = |name: &str| {
        name.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
    };
    entry == "*" || !domain.is_empty() && (within(bare) || within(&format!("{host}:{port}")))
}
