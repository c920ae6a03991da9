//! What a conductor offers, and which one a node belongs to.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{InterfaceKind, Timestamp};

/// The implementations of one interface that a conductor has enabled for one hardware type.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct InterfaceChoice {
    /// `None` when the configured default is not one that the hardware type supports.
    pub default: Option<String>,
    pub enabled: Vec<String>,
}

pub type HardwareTypes = BTreeMap<String, BTreeMap<InterfaceKind, InterfaceChoice>>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Conductor {
    pub hostname: String,
    pub conductor_group: String,
    pub hardware_types: HardwareTypes,
    /// Whether a process with this host name holds a lease that it renews.
    pub alive: bool,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

impl Conductor {
    pub fn offers(&self, driver: &str, conductor_group: &str) -> bool {
        self.conductor_group == conductor_group && self.hardware_types.contains_key(driver)
    }

    pub fn serves(&self, driver: &str, conductor_group: &str) -> bool {
        self.alive && self.offers(driver, conductor_group)
    }

    /// The conductor, of those that serve the driver and group, that looks after a node.
    pub fn for_node<'a>(
        conductors: &'a [Self],
        node: Uuid,
        driver: &str,
        conductor_group: &str,
    ) -> Option<&'a Self> {
        conductors
            .iter()
            .filter(|conductor| conductor.serves(driver, conductor_group))
            .max_by_key(|conductor| rank_for(node, &conductor.hostname))
    }
}

/// The rendezvous weight of a host for a node: FNV-1a, then a 64-bit finaliser.
///
/// Replicas of different releases must agree on it, so it never changes.
pub fn rank_for(node: Uuid, hostname: &str) -> u64 {
    let bytes = node.as_bytes().iter().chain(hostname.as_bytes());
    let mut hash = bytes.fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| {
        (hash ^ u64::from(*byte)).wrapping_mul(0x0100_0000_01b3)
    });
    for factor in [0xff51_afd7_ed55_8ccd_u64, 0xc4ce_b9fe_1a85_ec53] {
        hash = (hash ^ (hash >> 33)).wrapping_mul(factor);
    }
    hash ^ (hash >> 33)
}
