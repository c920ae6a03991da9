//! Where a server's BMC is, and how to log in to it.

use std::net::Ipv6Addr;

use ferric_mesh::http::Trust;
use ferric_model::{Error, Result, Secret};
use url::Url;

const SERVICE_ROOT: &str = "/redfish/v1/";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Auth {
    Basic,
    Session,
    /// A session where the BMC grants one, and basic authentication where it does not.
    #[default]
    Auto,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Endpoint {
    /// From [`Endpoint::parse_address`]. A path, if any, is that of the service root.
    pub address: Url,
    /// The path of the system. It may be left out when the BMC has only one.
    pub system_id: Option<String>,
    /// With neither a user name nor a password, requests carry no credentials.
    pub username: Option<String>,
    pub password: Option<Secret>,
    pub auth: Auth,
    pub trust: Trust,
}

impl Endpoint {
    /// Reads a `redfish_address`: `[SCHEME://]HOST[:PORT][/SERVICE-ROOT]`, or a bare IPv6 address.
    pub fn parse_address(text: &str) -> Result<Url> {
        // The text is never quoted back, since it may hold a password.
        let invalid = |why: &str| Error::invalid(format!("redfish_address is not usable: {why}"));
        let text = text.trim();
        if text.contains(|c: char| c.is_whitespace() || c.is_control() || c == '\\') {
            return Err(invalid("it contains a space, a backslash or a control character"));
        }
        let whole = match text.parse::<Ipv6Addr>() {
            Ok(address) => format!("https://[{address}]"),
            Err(_) if text.contains("://") => text.to_owned(),
            Err(_) if text.starts_with('/') => return Err(invalid("it has no host")),
            Err(_) => format!("https://{text}"),
        };
        let mut url = Url::parse(&whole).map_err(|error| {
            invalid(&format!(
                "{error}; expected a form such as https://bmc.example.com or [2001:db8::1]:8443"
            ))
        })?;
        if !matches!(url.scheme(), "http" | "https") {
            return Err(invalid("the scheme must be https or http"));
        }
        if !url.username().is_empty() || url.password().is_some() {
            return Err(invalid("put credentials in redfish_username and redfish_password"));
        }
        url.set_query(None);
        url.set_fragment(None);
        Ok(url)
    }

    pub(super) fn service_root(&self) -> Url {
        let mut root = self.address.clone();
        if root.path() == "/" {
            root.set_path(SERVICE_ROOT);
        }
        root
    }

    pub(super) fn system_url(&self) -> Result<Option<Url>> {
        let Some(id) = self.system_id.as_deref().map(str::trim).filter(|id| !id.is_empty()) else {
            return Ok(None);
        };
        let leaves_the_path = id.contains("//")
            || id.contains(|c: char| c.is_control() || matches!(c, '\\' | '%'))
            || id.split('/').any(|segment| matches!(segment, "." | ".."));
        if leaves_the_path {
            return Err(Error::invalid(
                "redfish_system_id must be a plain path on the BMC, such as /redfish/v1/Systems/1",
            ));
        }
        let mut url = self.address.clone();
        url.set_path(id);
        Ok(Some(url))
    }
}
