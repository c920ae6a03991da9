//! The conductor's JSON-RPC contract. Errors are [`ferric_model::Error`]s: see [`crate::from_rpc`].

use std::collections::BTreeMap;

use ferric_model::{
    BootDevice, InterfaceKind, NewNode, Node, NodeSettings, Object, Port, PortSettings,
    PowerRequest, Secret, StepRequest,
};
use json_patch::Patch;
use jsonrpsee::{core::RpcResult, proc_macros::rpc};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use uuid::Uuid;

/// A call that needs the node's lock waits briefly for it, then fails as `NodeLocked`. Nodes in
/// replies have their secrets masked.
#[rpc(server, client)]
pub trait Conductor {
    #[method(name = "create_node", param_kind = map)]
    async fn create_node(&self, caller: Caller, node: NewNode) -> RpcResult<Node>;

    /// Fails as `Stale` if the node has changed since the caller read it.
    #[method(name = "update_node", param_kind = map)]
    async fn update_node(&self, caller: Caller, update: NodeUpdate) -> RpcResult<Node>;

    #[method(name = "destroy_node", param_kind = map)]
    async fn destroy_node(&self, caller: Caller, node_id: Uuid) -> RpcResult<()>;

    /// Returns once the target is stored. `timeout` is in seconds.
    #[method(name = "change_node_power_state", param_kind = map)]
    async fn change_node_power_state(
        &self,
        caller: Caller,
        node_id: Uuid,
        new_state: PowerRequest,
        timeout: Option<u32>,
    ) -> RpcResult<()>;

    /// Returns once the new state and its plan are stored.
    #[method(name = "do_provisioning_action", param_kind = map)]
    async fn do_provisioning_action(
        &self,
        caller: Caller,
        node_id: Uuid,
        action: Provision,
    ) -> RpcResult<()>;

    #[method(name = "validate_driver_interfaces", param_kind = map)]
    async fn validate_driver_interfaces(
        &self,
        caller: Caller,
        node_id: Uuid,
    ) -> RpcResult<BTreeMap<InterfaceKind, Validation>>;

    #[method(name = "set_boot_device", param_kind = map)]
    async fn set_boot_device(
        &self,
        caller: Caller,
        node_id: Uuid,
        device: BootDevice,
        persistent: bool,
    ) -> RpcResult<()>;

    #[method(name = "get_boot_device", param_kind = map)]
    async fn get_boot_device(&self, caller: Caller, node_id: Uuid) -> RpcResult<BootSetting>;

    #[method(name = "get_supported_boot_devices", param_kind = map)]
    async fn get_supported_boot_devices(
        &self,
        caller: Caller,
        node_id: Uuid,
    ) -> RpcResult<Vec<BootDevice>>;

    /// The `driver_info` keys of a hardware type's default interfaces, with their descriptions.
    #[method(name = "get_driver_properties", param_kind = map)]
    async fn get_driver_properties(
        &self,
        caller: Caller,
        driver_name: String,
    ) -> RpcResult<BTreeMap<String, String>>;

    #[method(name = "create_port", param_kind = map)]
    async fn create_port(
        &self,
        caller: Caller,
        uuid: Uuid,
        settings: PortSettings,
    ) -> RpcResult<Port>;

    /// `port` is what the caller read. Fails as `Stale` if it has changed since.
    #[method(name = "update_port", param_kind = map)]
    async fn update_port(
        &self,
        caller: Caller,
        port: Port,
        settings: PortSettings,
    ) -> RpcResult<Port>;

    #[method(name = "destroy_port", param_kind = map)]
    async fn destroy_port(&self, caller: Caller, port_id: Uuid) -> RpcResult<()>;

    /// Hands out the agent's token. `None` means that it has been handed out or is in the boot
    /// media. Takes no lock.
    #[method(name = "issue_agent_token", param_kind = map)]
    async fn issue_agent_token(&self, caller: Caller, node_id: Uuid) -> RpcResult<Option<Secret>>;

    /// Takes no lock.
    #[method(name = "heartbeat", param_kind = map)]
    async fn heartbeat(&self, caller: Caller, node_id: Uuid, heartbeat: Heartbeat)
    -> RpcResult<()>;

    /// Returns once the inventory is stored. Takes no lock, and fails as `NotFound` unless the node
    /// is being inspected.
    #[method(name = "continue_inspection", param_kind = map)]
    async fn continue_inspection(
        &self,
        caller: Caller,
        node_id: Uuid,
        inventory: Object,
        plugin_data: Object,
    ) -> RpcResult<()>;
}

/// Whose request a call serves.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Caller {
    /// A call that changes something is carried out once for each id, however often it is sent.
    pub request_id: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NodeUpdate {
    pub node_id: Uuid,
    /// The version that the caller read.
    pub version: i64,
    pub settings: NodeSettings,
    /// The caller sees these two objects masked, so it sends its edits. Paths start at the object:
    /// `/redfish_password`, or the empty path to replace it whole.
    pub driver_info: Secret<Patch>,
    pub instance_info: Secret<Patch>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "verb", rename_all = "snake_case")]
pub enum Provision {
    Manage,
    Provide,
    Inspect,
    Clean {
        steps: Vec<StepRequest>,
        disable_ramdisk: bool,
    },
    Deploy {
        rebuild: bool,
        /// An object to build a config drive from, a URL, or base64 of a gzipped image.
        configdrive: Option<Secret<Value>>,
        steps: Vec<StepRequest>,
    },
    Undeploy,
    Abort,
}

/// `None` when the interface has what it needs, else the reason.
pub type Validation = Option<String>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BootSetting {
    pub boot_device: Option<BootDevice>,
    pub persistent: Option<bool>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Heartbeat {
    pub callback_url: String,
    pub agent_token: Secret,
    pub agent_version: Option<String>,
    /// The agent's certificate, in PEM.
    pub agent_verify_ca: Option<String>,
}
