//! `local_link_connection`: the switch port at the other end of the cable.

use ferric_model::{MacAddress, Object};
use serde_json::Value;

use crate::{
    error::{Refusal, Result},
    microversions::{Feature, Gate},
    shape::{Shape, TEXT, optional},
    version::Version,
    view::Cell,
};

const VTEP_KEYS: [&str; 2] = ["vtep-logical-switch", "vtep-physical-switch"];

pub const KEYS: Shape = Shape::Closed(&[
    optional("port_id", TEXT),
    optional("switch_id", Shape::Such("a MAC address or a datapath id", is_switch_id)),
    optional("switch_info", TEXT),
    optional("hostname", TEXT),
    optional("network_type", Shape::Choice(&["managed", "unmanaged"])),
    optional(VTEP_KEYS[0], TEXT),
    optional(VTEP_KEYS[1], TEXT),
]);

fn is_switch_id(value: &Value) -> bool {
    value.as_str().is_some_and(|id| {
        id.parse::<MacAddress>().is_ok()
            || id.len() == 16 && id.bytes().all(|b| b.is_ascii_hexdigit())
    })
}

fn has_vtep(version: Version) -> bool {
    version.has(Feature::VtepLinks) && !version.has(Feature::VtepLinksWithdrawn)
}

/// Refuses keys that do not add up to a connection, and lower-cases the switch's id.
pub fn complete(mut link: Object) -> Result<Object> {
    let has = |key| link.contains_key(key);
    let vtep = VTEP_KEYS.map(has);
    let whole = link.is_empty()
        || link.get("network_type").is_some_and(|kind| kind == "unmanaged")
        || has("port_id") && (has("switch_id") || has("hostname") || vtep[0]);
    if !whole || vtep[0] != vtep[1] {
        return Err(Refusal::invalid(
            "local_link_connection needs port_id with switch_id, hostname or both VTEP switches, \
             unless its network_type is unmanaged.",
        ));
    }
    if let Some(Value::String(id)) = link.get_mut("switch_id") {
        id.make_ascii_lowercase();
    }
    Ok(link)
}

pub fn check_version(link: &Object, version: Version) -> Result<()> {
    if link.contains_key("network_type") {
        version.require(Gate::Behaviour(Feature::LinkNetworkType))?;
    }
    if link.contains_key(VTEP_KEYS[0]) && !has_vtep(version) {
        version.require(Gate::Behaviour(Feature::VtepLinks))?;
        let message = "This API version no longer has VTEP switches in local_link_connection.";
        return Err(Refusal::new(axum::http::StatusCode::NOT_ACCEPTABLE, message));
    }
    Ok(())
}

pub fn shown(link: &Object, version: Version) -> Cell<'_> {
    if VTEP_KEYS.iter().any(|key| link.contains_key(*key)) && !has_vtep(version) {
        Cell::EmptyObject
    } else {
        Cell::Object(link)
    }
}
