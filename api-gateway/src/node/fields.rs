//! A node as clients see it.

use ferric_model::{Conductor, InterfaceKind as Kind, Node, ProvisionState};

use crate::{
    microversions::{Feature, Resource},
    view::{Cell, Context, Field, Shown, field},
};

/// What `/states` shows.
pub const STATES: &[&str] = &[
    "boot_mode",
    "console_enabled",
    "last_error",
    "power_state",
    "provision_state",
    "provision_updated_at",
    "raid_config",
    "secure_boot",
    "target_power_state",
    "target_provision_state",
    "target_raid_config",
];

impl Shown for Node {
    const RESOURCE: Resource = Resource::Node;
    const COLLECTION: &'static str = "nodes";
    const BRIEF: &'static [&'static str] =
        &["instance_uuid", "maintenance", "power_state", "provision_state", "uuid", "name"];
    const UNSELECTABLE: &'static [&'static str] =
        &["created_at", "updated_at", "links", "ports", "states", "portgroups", "volume"];
    const FIELDS: &'static [Field<Self>] = &[
        field("uuid", |n, _| n.uuid.into()),
        field("created_at", |n, _| n.created_at.into()),
        field("updated_at", |n, _| n.updated_at.into()),
        field("name", |n, _| n.settings.name.as_deref().into()),
        field("description", |n, _| n.settings.description.as_deref().into()),
        field("driver", |n, _| Cell::Text(&n.settings.driver)),
        field("driver_info", |n, _| Cell::Object(&n.driver_info.0)),
        field("bios_interface", |n, _| interface(n, Kind::Bios)),
        field("boot_interface", |n, _| interface(n, Kind::Boot)),
        field("console_interface", |n, _| interface(n, Kind::Console)),
        field("deploy_interface", |n, _| interface(n, Kind::Deploy)),
        field("firmware_interface", |n, _| interface(n, Kind::Firmware)),
        field("inspect_interface", |n, _| interface(n, Kind::Inspect)),
        field("management_interface", |n, _| interface(n, Kind::Management)),
        field("network_interface", |n, _| interface(n, Kind::Network)),
        field("power_interface", |n, _| interface(n, Kind::Power)),
        field("raid_interface", |n, _| interface(n, Kind::Raid)),
        field("rescue_interface", |n, _| interface(n, Kind::Rescue)),
        field("storage_interface", |n, _| interface(n, Kind::Storage)),
        field("vendor_interface", |n, _| interface(n, Kind::Vendor)),
        field("instance_uuid", |n, _| n.settings.instance_uuid.into()),
        field("instance_name", |n, _| n.settings.instance_name.as_deref().into()),
        field("instance_info", |n, _| Cell::Object(&n.instance_info.0)),
        field("properties", |n, _| Cell::Object(&n.settings.properties)),
        field("extra", |n, _| Cell::Object(&n.settings.extra)),
        field("network_data", |n, _| Cell::Object(&n.settings.network_data)),
        field("resource_class", |n, _| n.settings.resource_class.as_deref().into()),
        field("conductor_group", |n, _| Cell::Text(&n.settings.conductor_group)),
        field("shard", |n, _| n.settings.shard.as_deref().into()),
        field("owner", |n, _| n.settings.owner.as_deref().into()),
        field("lessee", |n, _| n.settings.lessee.as_deref().into()),
        field("parent_node", |n, _| n.settings.parent_node.into()),
        field("maintenance", |n, _| n.settings.maintenance.into()),
        field("maintenance_reason", |n, _| n.settings.maintenance_reason.as_deref().into()),
        field("protected", |n, _| n.settings.protected.into()),
        field("protected_reason", |n, _| n.settings.protected_reason.as_deref().into()),
        field("retired", |n, _| n.settings.retired.into()),
        field("retired_reason", |n, _| n.settings.retired_reason.as_deref().into()),
        field("automated_clean", |n, _| n.settings.automated_clean.into()),
        field("disable_power_off", |n, _| n.settings.disable_power_off.into()),
        field("provision_state", provision_state),
        field("target_provision_state", |n, _| Cell::word(n.status.target_provision_state)),
        field("provision_updated_at", |n, _| n.status.provision_updated_at.into()),
        field("power_state", |n, _| Cell::word(n.status.power_state)),
        field("target_power_state", |n, _| Cell::word(n.status.target_power_state)),
        field("last_error", |n, _| n.status.last_error.as_deref().into()),
        field("fault", |n, _| Cell::word(n.status.fault)),
        field("boot_mode", |n, _| Cell::word(n.status.boot_mode)),
        field("secure_boot", |n, _| n.status.secure_boot.into()),
        field("inspection_started_at", |n, _| n.status.inspection_started_at.into()),
        field("inspection_finished_at", |n, _| n.status.inspection_finished_at.into()),
        field("driver_internal_info", |n, _| Cell::Object(&n.status.driver_internal_info)),
        field("clean_step", |n, _| Cell::Object(&n.status.clean_step)),
        field("deploy_step", |n, _| Cell::Object(&n.status.deploy_step)),
        field("reservation", |n, _| n.reservation.as_deref().into()),
        field("conductor", |n, context| conductor(n, &context.conductors).into()),
        field("links", |_, _| Cell::Links("")),
        field("ports", |_, _| Cell::Links("/ports")),
        field("states", |_, _| Cell::Links("/states")),
        field("portgroups", |_, _| Cell::Links("/portgroups")),
        field("volume", |_, _| Cell::Links("/volume")),
        // Ferric lacks these features, so every node is one that does not use them.
        field("allocation_uuid", |_, _| Cell::Null),
        field("chassis_uuid", |_, _| Cell::Null),
        field("console_enabled", |_, _| Cell::Flag(false)),
        field("health", |_, _| Cell::Null),
        field("raid_config", |_, _| Cell::EmptyObject),
        field("target_raid_config", |_, _| Cell::EmptyObject),
        field("service_step", |_, _| Cell::EmptyObject),
        field("traits", |_, _| Cell::Texts(Vec::new())),
    ];

    fn key(&self) -> String {
        self.uuid.to_string()
    }
}

fn interface(node: &Node, kind: Kind) -> Cell<'_> {
    node.settings.interfaces.get(&kind).map(String::as_str).into()
}

fn provision_state<'a>(node: &'a Node, context: &'a Context) -> Cell<'a> {
    Cell::word(match node.status.provision_state {
        ProvisionState::Available if !context.version.has(Feature::AvailableState) => None,
        ProvisionState::InspectWait if !context.version.has(Feature::InspectWaitState) => {
            Some(ProvisionState::Inspecting)
        }
        state => Some(state),
    })
}

/// The host name of the conductor that looks after a node.
pub fn conductor<'a>(node: &Node, conductors: &'a [Conductor]) -> Option<&'a str> {
    let settings = &node.settings;
    Conductor::for_node(conductors, node.uuid, &settings.driver, &settings.conductor_group)
        .map(|conductor| conductor.hostname.as_str())
}
