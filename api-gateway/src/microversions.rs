//! What each microversion adds, and what an older client gets when it asks for that.

use axum::http::StatusCode;

use self::{Feature as F, Gate::*, Resource::*};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Resource {
    Node,
    Port,
    Driver,
    Conductor,
    Heartbeat,
    History,
}

/// Something that a request can use. What the table does not list has been there since 1.1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Gate<'a> {
    /// Everything under `/v1/NAME`, and its entry in the version document.
    Collection(&'a str),
    /// One path of the route table.
    Route(&'a str),
    /// A driver's two fields for an interface go by the interface's name.
    Field(Resource, &'a str),
    /// A query parameter, or a member of an action's body.
    Parameter(Resource, &'a str),
    /// A provision or power target.
    Verb(&'a str),
    Behaviour(Feature),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Feature {
    AbortOfDeployment,
    AbortOfInspection,
    AgentToken,
    AvailableState,
    ConfigDriveAsObject,
    ConfigDriveOnRebuild,
    ConfigDriveVendorData,
    EnrollState,
    InspectWaitState,
    /// `.json` at the end of a path is part of a name, no longer a suffix to drop.
    LiteralJsonSuffix,
    LinkNetworkType,
    PortByNodeName,
    UnrestrictedNames,
    VtepLinks,
    VtepLinksWithdrawn,
}

/// The status for a request that uses a thing too early. Without one, the thing is only left out
/// of replies, or the behaviour is the older one.
pub type TooOld = Option<StatusCode>;

const SILENT: TooOld = None;
const E400: TooOld = Some(StatusCode::BAD_REQUEST);
const E404: TooOld = Some(StatusCode::NOT_FOUND);
const E406: TooOld = Some(StatusCode::NOT_ACCEPTABLE);

pub const OLDEST: u16 = 1;
pub const NEWEST: u16 = 115;

#[rustfmt::skip]
pub const TABLE: &[(u16, TooOld, &[Gate<'static>])] = &[
    (2, SILENT, &[Behaviour(F::AvailableState)]),
    (3, E406, &[Field(Node, "driver_internal_info")]),
    (4, E406, &[Verb("manage"), Verb("provide")]),
    (5, E406, &[Field(Node, "name")]),
    (6, E406, &[Verb("inspect"), Field(Node, "inspection_started_at"),
        Field(Node, "inspection_finished_at")]),
    (7, E406, &[Field(Node, "clean_step")]),
    (8, E406, &[Parameter(Node, "fields"), Parameter(Port, "fields")]),
    (9, E406, &[Parameter(Node, "provision_state")]),
    (10, SILENT, &[Behaviour(F::UnrestrictedNames)]),
    (11, SILENT, &[Behaviour(F::EnrollState)]),
    (12, E406, &[Field(Node, "raid_config"), Field(Node, "target_raid_config")]),
    (13, E406, &[Verb("abort")]),
    (14, SILENT, &[Field(Node, "states"), Field(Driver, "properties")]),
    (15, E406, &[Verb("clean")]),
    (16, E406, &[Parameter(Node, "driver")]),
    (17, E406, &[Verb("adopt")]),
    (18, SILENT, &[Field(Port, "internal_info")]),
    (19, E406, &[Field(Port, "pxe_enabled"), Field(Port, "local_link_connection")]),
    (20, E406, &[Field(Node, "network_interface")]),
    (21, E406, &[Field(Node, "resource_class"), Parameter(Node, "resource_class")]),
    (22, E404, &[Collection("lookup"), Collection("heartbeat")]),
    (23, E404, &[Collection("portgroups")]),
    (24, E406, &[Field(Port, "portgroup_uuid"), Parameter(Port, "portgroup")]),
    (24, SILENT, &[Field(Node, "portgroups")]),
    (27, E406, &[Verb("soft power off"), Verb("soft rebooting"), Parameter(Node, "timeout")]),
    (30, E406, &[Parameter(Driver, "type"), Parameter(Driver, "detail")]),
    (30, SILENT, &[Field(Driver, "type")]),
    (31, E406, &[Field(Node, "boot_interface"), Field(Node, "console_interface"),
        Field(Node, "deploy_interface"), Field(Node, "inspect_interface"),
        Field(Node, "management_interface"), Field(Node, "power_interface"),
        Field(Node, "raid_interface"), Field(Node, "vendor_interface")]),
    (32, E404, &[Collection("volume")]),
    (32, SILENT, &[Field(Node, "volume")]),
    (33, E406, &[Field(Node, "storage_interface")]),
    (33, SILENT, &[Field(Driver, "storage")]),
    (34, E406, &[Field(Port, "physical_network")]),
    (35, E400, &[Behaviour(F::ConfigDriveOnRebuild)]),
    (36, E400, &[Parameter(Heartbeat, "agent_version")]),
    (37, E406, &[Field(Node, "traits")]),
    (38, E406, &[Verb("rescue"), Verb("unrescue"), Field(Node, "rescue_interface")]),
    (38, SILENT, &[Field(Driver, "rescue")]),
    (39, SILENT, &[Behaviour(F::InspectWaitState)]),
    (40, E406, &[Field(Node, "bios_interface")]),
    (40, SILENT, &[Field(Driver, "bios")]),
    (41, E406, &[Behaviour(F::AbortOfInspection)]),
    (42, E406, &[Field(Node, "fault"), Parameter(Node, "fault")]),
    (43, E400, &[Parameter(Node, "detail"), Parameter(Port, "detail")]),
    (44, E406, &[Field(Node, "deploy_step")]),
    (45, E406, &[Parameter(Node, "reset_interfaces")]),
    (46, E406, &[Field(Node, "conductor_group"), Parameter(Node, "conductor_group")]),
    (47, E406, &[Field(Node, "automated_clean")]),
    (48, E406, &[Field(Node, "protected"), Field(Node, "protected_reason")]),
    (49, E404, &[Collection("conductors")]),
    (49, E406, &[Field(Node, "conductor"), Parameter(Node, "conductor")]),
    (50, E406, &[Field(Node, "owner"), Parameter(Node, "owner")]),
    (51, E406, &[Field(Node, "description")]),
    (52, E404, &[Collection("allocations")]),
    (52, E406, &[Field(Node, "allocation_uuid")]),
    (53, E406, &[Field(Port, "is_smartnic")]),
    (54, E404, &[Collection("events")]),
    (55, E404, &[Collection("deploy_templates")]),
    (56, E400, &[Behaviour(F::ConfigDriveAsObject)]),
    (59, E400, &[Behaviour(F::ConfigDriveVendorData)]),
    (61, E406, &[Field(Node, "retired"), Field(Node, "retired_reason")]),
    (62, SILENT, &[Behaviour(F::AgentToken)]),
    (64, E406, &[Behaviour(F::LinkNetworkType)]),
    (65, E406, &[Field(Node, "lessee"), Parameter(Node, "lessee")]),
    (66, E406, &[Field(Node, "network_data")]),
    (68, E400, &[Parameter(Heartbeat, "agent_verify_ca")]),
    (69, E406, &[Parameter(Node, "deploy_steps")]),
    (70, E406, &[Parameter(Node, "disable_ramdisk")]),
    (72, E400, &[Parameter(Heartbeat, "agent_status"),
        Parameter(Heartbeat, "agent_status_message")]),
    // Ironic documents `undeploy` here too, but takes it at any version.
    (73, E406, &[Verb("deploy")]),
    (75, E406, &[Field(Node, "boot_mode"), Field(Node, "secure_boot")]),
    (77, E406, &[Parameter(Driver, "fields")]),
    (78, E404, &[Route("nodes/{node}/history"), Route("nodes/{node}/history/{event}")]),
    (81, E404, &[Route("nodes/{node}/inventory")]),
    (82, E404, &[Collection("shards")]),
    (82, E406, &[Field(Node, "shard"), Parameter(Node, "shard"), Parameter(Node, "sharded"),
        Parameter(Port, "shard")]),
    (83, E406, &[Field(Node, "parent_node"), Parameter(Node, "parent_node"),
        Parameter(Node, "include_children")]),
    (84, E404, &[Collection("continue_inspection")]),
    (85, E406, &[Verb("unhold")]),
    (86, E406, &[Field(Node, "firmware_interface")]),
    (86, SILENT, &[Field(Driver, "firmware")]),
    (87, E406, &[Verb("service"), Field(Node, "service_step")]),
    (88, E406, &[Field(Port, "name")]),
    (90, E406, &[Behaviour(F::VtepLinks)]),
    (91, SILENT, &[Behaviour(F::LiteralJsonSuffix)]),
    (92, E404, &[Collection("runbooks")]),
    (92, E406, &[Parameter(Node, "runbook")]),
    (94, E406, &[Behaviour(F::PortByNodeName)]),
    (95, E406, &[Field(Node, "disable_power_off")]),
    (96, E404, &[Collection("inspection_rules")]),
    (97, E406, &[Field(Port, "description")]),
    (100, E406, &[Field(Port, "vendor")]),
    (101, E406, &[Field(Port, "category")]),
    (104, E406, &[Field(Node, "instance_name"), Parameter(Node, "instance_name")]),
    (105, SILENT, &[Behaviour(F::VtepLinksWithdrawn)]),
    (109, E406, &[Field(Node, "health")]),
    (110, E406, &[Behaviour(F::AbortOfDeployment)]),
    (111, E406, &[Field(Port, "available_for_dynamic_portgroup")]),
    (113, SILENT, &[Field(Resource::History, "project")]),
    (115, SILENT, &[Field(Resource::History, "state"), Field(Resource::History, "target_provision_state"),
        Field(Resource::History, "duration_seconds")]),
];

impl std::fmt::Display for Gate<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Collection(path) | Route(path) => write!(f, "/v1/{path}"),
            Field(_, name) => write!(f, "The field {name}"),
            Parameter(_, name) => write!(f, "The parameter {name}"),
            Verb(name) => write!(f, "The target {name:?}"),
            Behaviour(feature) => f.write_str(match feature {
                F::AbortOfDeployment => "Aborting a deployment",
                F::AbortOfInspection => "Aborting an inspection",
                F::ConfigDriveAsObject => "A config drive given as an object",
                F::ConfigDriveOnRebuild => "A config drive on a rebuild",
                F::ConfigDriveVendorData => "vendor_data in a config drive",
                F::LinkNetworkType => "network_type in local_link_connection",
                F::PortByNodeName => "node_ident",
                F::VtepLinks => "A VTEP switch in local_link_connection",
                _ => "This request",
            }),
        }
    }
}
