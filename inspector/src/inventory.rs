//! Reads an agent's inventory. A field of the wrong type counts as missing.

use std::{collections::HashMap, net::IpAddr};

use ferric_model::{MacAddress, Object};
use serde_json::Value;

pub struct Inventory(Value);

/// A network interface that has a name and a MAC address.
#[derive(Clone)]
pub struct Nic {
    pub name: String,
    pub mac: MacAddress,
    /// Whether the ramdisk was booted over it.
    pub booted: bool,
    /// The agent's description, with `pxe_enabled` added and no zone in the IPv6 address.
    pub record: Object,
}

impl Inventory {
    pub fn new(inventory: Object) -> Self {
        Self(inventory.into())
    }

    pub fn architecture(&self) -> Option<&Value> {
        self.0["cpu"].get("architecture")
    }

    /// The address of the NIC that booted the ramdisk, which virtual media leaves unknown.
    pub fn boot_mac(&self) -> Option<String> {
        let reported = text(self.0["boot"].get("pxe_interface"))?;
        // PXELINUX writes `01-aa-bb-...`, with the hardware type first.
        let address = reported.split_once('-').map_or(reported, |(_, address)| address);
        Some(address.replace('-', ":")).filter(|address| !address.is_empty())
    }

    /// In the agent's order. Of two with the same name, the later one counts.
    pub fn nics(&self) -> Vec<Nic> {
        let boot_mac = self.boot_mac().and_then(|address| address.parse().ok());
        let mut nics = Vec::new();
        let mut positions = HashMap::new();
        for (index, reported) in self.0["interfaces"].as_array().into_iter().flatten().enumerate() {
            let Some(nic) = Nic::read(reported, boot_mac) else {
                tracing::debug!("Interface {index} has no name or no valid MAC address");
                continue;
            };
            let position = *positions.entry(nic.name.clone()).or_insert(nics.len());
            match nics.get_mut(position) {
                Some(earlier) => *earlier = nic,
                None => nics.push(nic),
            }
        }
        nics
    }
}

impl Nic {
    fn read(reported: &Value, boot_mac: Option<MacAddress>) -> Option<Self> {
        let name = text(reported.get("name"))?.to_owned();
        let mac = text(reported.get("mac_address"))?.parse().ok()?;
        let booted = boot_mac == Some(mac);
        let ipv6 = reported["ipv6_address"].as_str().and_then(|address| address.split('%').next());
        let mut record = reported.as_object()?.clone();
        record.insert("pxe_enabled".into(), booted.into());
        record.insert("ipv6_address".into(), ipv6.into());
        Some(Self { name, mac, booted, record })
    }

    pub fn address(&self) -> Option<&str> {
        ["ipv4_address", "ipv6_address"].iter().find_map(|key| text(self.record.get(*key)))
    }

    pub fn is_loopback(&self) -> bool {
        let address = self.address().and_then(|address| address.parse::<IpAddr>().ok());
        self.name == "lo" || address.is_some_and(|address| address.is_loopback())
    }

    /// What an InfiniBand port presents to DHCP in place of its MAC address.
    pub fn client_id(&self) -> Option<&str> {
        text(self.record.get("client_id"))
    }
}

fn text(value: Option<&Value>) -> Option<&str> {
    value?.as_str().filter(|text| !text.is_empty())
}
