//! Power and the boot device, at a user's request.

use std::{sync::Arc, time::Duration};

use ferric_model::{BootDevice, InterfaceKind, Node, PowerRequest, Result};
use ferric_proto::conductor::{BootSetting, Caller};
use uuid::Uuid;

use crate::{
    Conductor,
    drivers::Driver,
    engine,
    plan::{Action, Operation},
};

fn validated(conductor: &Conductor, node: &Node, kind: InterfaceKind) -> Result<Driver> {
    let driver = Driver::of(conductor, node)?;
    driver.validate(&conductor.config, node, &[kind])?;
    Ok(driver)
}

pub async fn power(
    conductor: Arc<Conductor>,
    caller: Caller,
    node: Uuid,
    request: PowerRequest,
    timeout: Option<u32>,
) -> Result<()> {
    let conductor = &conductor;
    let timeout = timeout.map(|seconds| Duration::from_secs(seconds.into()));
    conductor
        .with_idle(node, &caller.request_id, |mut held| async move {
            validated(conductor, held.node(), InterfaceKind::Power)?;
            // A restart cannot be seen to have happened. Off and on can, so they survive a crash.
            let requests = match request {
                PowerRequest::Reboot if !held.node().settings.disable_power_off => {
                    vec![PowerRequest::Off, PowerRequest::On]
                }
                request => vec![request],
            };
            engine::begin(conductor, &mut held, Operation::Power(request), Vec::new())?;
            if let Some(plan) = held.plans.last_mut() {
                plan.actions = requests
                    .into_iter()
                    .map(|request| Action::Power { request, timeout })
                    .collect();
            }
            held.tell(ferric_store::Happening::PowerRequested { request });
            conductor.launch(held).await
        })
        .await
}

pub async fn set_boot_device(
    conductor: Arc<Conductor>,
    caller: Caller,
    node: Uuid,
    device: BootDevice,
    persistent: bool,
) -> Result<()> {
    let conductor = &*conductor;
    conductor
        .with_idle(node, &caller.request_id, |mut held| async move {
            let driver = validated(conductor, held.node(), InterfaceKind::Management)?;
            held.save(true).await?;
            let setting = driver.management.set_boot_device(
                conductor,
                &mut held.open.node,
                device,
                persistent,
            );
            let result = held.tenure.guard(setting).await;
            held.save(false).await?;
            result
        })
        .await
}

pub async fn boot_device(conductor: Arc<Conductor>, node: Uuid) -> Result<BootSetting> {
    let node = conductor.store.open_node(node).await?.node;
    let driver = validated(&conductor, &node, InterfaceKind::Management)?;
    driver.management.boot_device(&conductor, &node).await
}

pub async fn boot_devices(conductor: Arc<Conductor>, node: Uuid) -> Result<Vec<BootDevice>> {
    let node = conductor.store.node(&node.into()).await?;
    Ok(Driver::of(&conductor, &node)?.management.boot_devices().to_vec())
}
