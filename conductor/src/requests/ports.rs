//! Changing and deleting ports, which their node's state may forbid.

use std::sync::Arc;

use ferric_model::{ErrorClass, Node, Port, PortSettings, ProvisionState as State, Result};
use ferric_proto::conductor::Caller;
use ferric_store::Write;
use uuid::Uuid;

use super::require_state;
use crate::Conductor;

const REWIRABLE: &[State] =
    &[State::Enroll, State::Inspecting, State::InspectWait, State::Manageable];

pub async fn create(
    conductor: Arc<Conductor>,
    caller: Caller,
    port: Uuid,
    settings: PortSettings,
) -> Result<Port> {
    conductor.store.create_port(port, settings, caller.request_id).await
}

pub async fn update(
    conductor: Arc<Conductor>,
    caller: Caller,
    port: Port,
    settings: PortSettings,
) -> Result<Port> {
    let (store, port, settings) = (&conductor.store, &port, &settings);
    let updated =
        conductor.with_idle(port.settings.node_uuid, &caller.request_id, |mut held| async move {
            // A later change to the port raises the node's version, and so fails the save.
            if store.port(&port.uuid.into()).await? != *port {
                return Ok(None);
            }
            check(held.node(), &port.settings, settings)?;
            held.open.queue(Write::UpdatePort(port.uuid, settings.clone()));
            held.save(false).await?;
            store.port(&port.uuid.into()).await.map(Some)
        });
    updated
        .await?
        .ok_or_else(|| ErrorClass::Stale.error("The port was changed by another request."))
}

fn check(node: &Node, old: &PortSettings, new: &PortSettings) -> Result<()> {
    let in_use =
        node.status.provision_state == State::Active || node.settings.instance_uuid.is_some();
    if new.address != old.address && in_use && !node.settings.maintenance {
        return Err(ErrorClass::Conflict.error(format!(
            "Node {} has an instance, so a port's address can change only in maintenance.",
            node.uuid
        )));
    }
    let wiring = |port: &PortSettings| {
        (port.pxe_enabled, port.local_link_connection.clone(), port.physical_network.clone())
    };
    if wiring(new) != wiring(old) {
        let change = "a port's pxe_enabled, local_link_connection and physical_network can change";
        require_state(node, REWIRABLE, true, change)?;
    }
    Ok(())
}

pub async fn destroy(conductor: Arc<Conductor>, caller: Caller, port: Uuid) -> Result<()> {
    let node = conductor.store.port(&port.into()).await?.settings.node_uuid;
    conductor
        .with_idle(node, &caller.request_id, |mut held| async move {
            held.open.queue(Write::DeletePort(port));
            held.save(false).await
        })
        .await
}
