//! What hooks read and change, and its form on the wire.

use ferric_model::{Error, MacAddress, Object, Result};
use ferric_proto::inspector::{self as wire, ProcessReply, ProcessRequest};
use serde_json::Value;

use crate::inventory::{Inventory, Nic};

pub struct Inspection {
    pub inventory: Inventory,
    pub plugin_data: Object,
    pub properties: Object,
    pub ports: Vec<Port>,
    /// Every NIC that could have a port. `validate-interfaces` fills it in.
    pub nics: Vec<Nic>,
    /// Those of `nics` that `[inspector] add_ports` selects.
    pub selected: Vec<Nic>,
}

pub struct Port {
    pub address: MacAddress,
    pub pxe_enabled: bool,
    pub extra: Object,
}

impl TryFrom<ProcessRequest> for Inspection {
    type Error = Error;

    fn try_from(request: ProcessRequest) -> Result<Self> {
        let port = |port: &wire::Port| {
            Ok(Port {
                address: port.address.parse()?,
                pxe_enabled: port.pxe_enabled,
                extra: object("extra_json", &port.extra_json)?,
            })
        };
        Ok(Self {
            inventory: Inventory::new(object("inventory_json", &request.inventory_json)?),
            plugin_data: object("plugin_data_json", &request.plugin_data_json)?,
            properties: object("properties_json", &request.properties_json)?,
            ports: request.ports.iter().map(port).collect::<Result<_>>()?,
            nics: Vec::new(),
            selected: Vec::new(),
        })
    }
}

impl From<Inspection> for ProcessReply {
    fn from(mut inspection: Inspection) -> Self {
        // The ramdisk's logs are large, and hold its kernel command line with the agent token.
        inspection.plugin_data.shift_remove("logs");
        let port = |port: Port| wire::Port {
            address: port.address.to_string(),
            pxe_enabled: port.pxe_enabled,
            extra_json: Value::Object(port.extra).to_string(),
        };
        Self {
            properties_json: Value::Object(inspection.properties).to_string(),
            ports: inspection.ports.into_iter().map(port).collect(),
            plugin_data_json: Value::Object(inspection.plugin_data).to_string(),
        }
    }
}

/// Protobuf cannot tell a field that was left out from an empty one.
fn object(field: &str, json: &str) -> Result<Object> {
    if json.is_empty() {
        return Ok(Object::new());
    }
    match serde_json::from_str(json) {
        Ok(Value::Object(object)) => Ok(object),
        Ok(_) => Err(Error::invalid(format!("{field} is not a JSON object."))),
        Err(error) => Err(Error::invalid(format!("{field} is not JSON: {error}."))),
    }
}
