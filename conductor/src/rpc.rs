//! The JSON-RPC contract, routed to the requests.

use std::{collections::BTreeMap, sync::Arc};

use ferric_model::{
    BootDevice, Error, InterfaceKind, NewNode, Node, Object, Port, PortSettings, PowerRequest,
    Result, Secret,
};
use ferric_proto::{
    conductor::{
        BootSetting, Caller, ConductorServer, Heartbeat, NodeUpdate, Provision, Validation,
    },
    to_rpc,
};
use jsonrpsee::core::{RpcResult, async_trait};
use uuid::Uuid;

use crate::{
    Conductor, drivers,
    requests::{hardware, nodes, ports, provision, ramdisk},
};

pub struct Server(pub Arc<Conductor>);

impl Server {
    /// A handler is dropped when its caller hangs up, so the work gets a task of its own.
    async fn serve<T, F>(&self, work: impl FnOnce(Arc<Conductor>) -> F) -> RpcResult<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let finished = self.0.tasks.spawn(work(self.0.clone())).await;
        finished.map_err(Error::internal).flatten().map_err(to_rpc)
    }
}

#[async_trait]
impl ConductorServer for Server {
    async fn create_node(&self, caller: Caller, node: NewNode) -> RpcResult<Node> {
        self.serve(|conductor| nodes::create(conductor, caller, node)).await
    }

    async fn update_node(&self, caller: Caller, update: NodeUpdate) -> RpcResult<Node> {
        self.serve(|conductor| nodes::update(conductor, caller, update)).await
    }

    async fn destroy_node(&self, caller: Caller, node: Uuid) -> RpcResult<()> {
        self.serve(|conductor| nodes::destroy(conductor, caller, node)).await
    }

    async fn change_node_power_state(
        &self,
        caller: Caller,
        node: Uuid,
        request: PowerRequest,
        timeout: Option<u32>,
    ) -> RpcResult<()> {
        self.serve(|conductor| hardware::power(conductor, caller, node, request, timeout)).await
    }

    async fn do_provisioning_action(
        &self,
        caller: Caller,
        node: Uuid,
        verb: Provision,
    ) -> RpcResult<()> {
        self.serve(|conductor| provision::act(conductor, caller, node, verb)).await
    }

    async fn validate_driver_interfaces(
        &self,
        _: Caller,
        node: Uuid,
    ) -> RpcResult<BTreeMap<InterfaceKind, Validation>> {
        self.serve(|conductor| nodes::validate(conductor, node)).await
    }

    async fn set_boot_device(
        &self,
        caller: Caller,
        node: Uuid,
        device: BootDevice,
        persistent: bool,
    ) -> RpcResult<()> {
        self.serve(|conductor| {
            hardware::set_boot_device(conductor, caller, node, device, persistent)
        })
        .await
    }

    async fn get_boot_device(&self, _: Caller, node: Uuid) -> RpcResult<BootSetting> {
        self.serve(|conductor| hardware::boot_device(conductor, node)).await
    }

    async fn get_supported_boot_devices(
        &self,
        _: Caller,
        node: Uuid,
    ) -> RpcResult<Vec<BootDevice>> {
        self.serve(|conductor| hardware::boot_devices(conductor, node)).await
    }

    async fn get_driver_properties(
        &self,
        _: Caller,
        driver: String,
    ) -> RpcResult<BTreeMap<String, String>> {
        drivers::properties(&self.0, &driver).map_err(to_rpc)
    }

    async fn create_port(
        &self,
        caller: Caller,
        uuid: Uuid,
        settings: PortSettings,
    ) -> RpcResult<Port> {
        self.0.store.create_port(uuid, settings, caller.request_id).await.map_err(to_rpc)
    }

    async fn update_port(
        &self,
        caller: Caller,
        port: Port,
        settings: PortSettings,
    ) -> RpcResult<Port> {
        self.serve(|conductor| ports::update(conductor, caller, port, settings)).await
    }

    async fn destroy_port(&self, caller: Caller, port: Uuid) -> RpcResult<()> {
        self.serve(|conductor| ports::destroy(conductor, caller, port)).await
    }

    async fn issue_agent_token(&self, _: Caller, node: Uuid) -> RpcResult<Option<Secret>> {
        self.serve(|conductor| ramdisk::issue_token(conductor, node)).await
    }

    async fn heartbeat(&self, _: Caller, node: Uuid, heartbeat: Heartbeat) -> RpcResult<()> {
        self.serve(|conductor| ramdisk::heartbeat(conductor, node, heartbeat)).await
    }

    async fn continue_inspection(
        &self,
        _: Caller,
        node: Uuid,
        inventory: Object,
        plugin_data: Object,
    ) -> RpcResult<()> {
        self.serve(|conductor| {
            ramdisk::continue_inspection(conductor, node, inventory, plugin_data)
        })
        .await
    }
}
