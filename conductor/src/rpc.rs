//! The JSON-RPC contract, routed to the requests.

use std::{collections::BTreeMap, future::ready, sync::Arc};

use ferric_mesh::telemetry;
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
use tracing::Instrument;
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
        let finished = self.0.tasks.spawn(work(self.0.clone()).in_current_span()).await;
        finished.map_err(Error::internal).flatten().map_err(to_rpc)
    }

    /// Serves a change. A repeat of one that has been made fails in some way, as a duplicate, stale or
    /// out of turn, and is then answered with `result` as the first would have been.
    async fn change<T, F>(
        &self,
        caller: Caller,
        work: impl FnOnce(Arc<Conductor>, Caller) -> F,
        result: impl Future<Output = Result<T>>,
    ) -> RpcResult<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let request_id = caller.request_id.clone();
        telemetry::set_request_id(&request_id);
        match self.serve(|conductor| work(conductor, caller)).await {
            Err(_) if self.0.store.has_served(&request_id).await.map_err(to_rpc)? => {
                result.await.map_err(to_rpc)
            }
            answer => answer,
        }
    }

    async fn node(&self, uuid: Uuid) -> Result<Node> {
        self.0.store.node(&uuid.into()).await
    }

    async fn port(&self, uuid: Uuid) -> Result<Port> {
        self.0.store.port(&uuid.into()).await
    }
}

#[async_trait]
impl ConductorServer for Server {
    async fn create_node(&self, caller: Caller, node: NewNode) -> RpcResult<Node> {
        let created = self.node(node.uuid);
        self.change(caller, |conductor, caller| nodes::create(conductor, caller, node), created)
            .await
    }

    async fn update_node(&self, caller: Caller, update: NodeUpdate) -> RpcResult<Node> {
        let updated = self.node(update.node_id);
        self.change(caller, |conductor, caller| nodes::update(conductor, caller, update), updated)
            .await
    }

    async fn destroy_node(&self, caller: Caller, node: Uuid) -> RpcResult<()> {
        self.change(
            caller,
            |conductor, caller| nodes::destroy(conductor, caller, node),
            ready(Ok(())),
        )
        .await
    }

    async fn change_node_power_state(
        &self,
        caller: Caller,
        node: Uuid,
        request: PowerRequest,
        timeout: Option<u32>,
    ) -> RpcResult<()> {
        self.change(
            caller,
            |conductor, caller| hardware::power(conductor, caller, node, request, timeout),
            ready(Ok(())),
        )
        .await
    }

    async fn do_provisioning_action(
        &self,
        caller: Caller,
        node: Uuid,
        verb: Provision,
    ) -> RpcResult<()> {
        self.change(
            caller,
            |conductor, caller| provision::act(conductor, caller, node, verb),
            ready(Ok(())),
        )
        .await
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
        self.change(
            caller,
            |conductor, caller| ports::create(conductor, caller, uuid, settings),
            self.port(uuid),
        )
        .await
    }

    async fn update_port(
        &self,
        caller: Caller,
        port: Port,
        settings: PortSettings,
    ) -> RpcResult<Port> {
        let updated = self.port(port.uuid);
        self.change(
            caller,
            |conductor, caller| ports::update(conductor, caller, port, settings),
            updated,
        )
        .await
    }

    async fn destroy_port(&self, caller: Caller, port: Uuid) -> RpcResult<()> {
        self.change(
            caller,
            |conductor, caller| ports::destroy(conductor, caller, port),
            ready(Ok(())),
        )
        .await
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
