//! A network port of a server.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{MacAddress, Object, PortId, Timestamp};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Port {
    pub id: PortId,
    pub uuid: Uuid,
    pub created_at: Timestamp,
    pub updated_at: Option<Timestamp>,
    pub internal_info: Object,
    pub settings: PortSettings,
}

/// What users and inspection set.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PortSettings {
    pub node_uuid: Uuid,
    pub address: MacAddress,
    pub name: Option<String>,
    pub description: Option<String>,
    pub extra: Object,
    pub local_link_connection: Object,
    pub pxe_enabled: bool,
    pub physical_network: Option<String>,
    pub is_smartnic: bool,
    pub vendor: Option<String>,
    pub category: Option<String>,
    pub available_for_dynamic_portgroup: bool,
}

impl PortSettings {
    /// A port with the API's defaults.
    pub fn new(node_uuid: Uuid, address: MacAddress) -> Self {
        Self {
            node_uuid,
            address,
            name: None,
            description: None,
            extra: Object::new(),
            local_link_connection: Object::new(),
            pxe_enabled: true,
            physical_network: None,
            is_smartnic: false,
            vendor: None,
            category: None,
            available_for_dynamic_portgroup: true,
        }
    }
}
