//! What each action does.

use std::time::Duration;

use ferric_model::{Error, PowerRequest, PowerState, Result, Secret, flag};
use ferric_store::{Purpose, Write};
use serde_json::Value;

use super::{Outcome, inspection, steps};
use crate::{
    Conductor, agent,
    drivers::{Driver, image},
    held::Held,
    plan::{Action, Operation, Plan},
};

pub async fn perform(
    conductor: &Conductor,
    held: &mut Held,
    plan: &mut Plan,
    action: Action,
) -> Result<Outcome> {
    let forbidden = held.node().settings.maintenance
        && !conductor.config.conductor.allow_provisioning_in_maintenance
        && matches!(
            plan.operation,
            Operation::AutomatedClean | Operation::ManualClean | Operation::Deploy
        );
    // A command that is running is seen to its end.
    let running = plan.ramdisk.as_ref().is_some_and(|ramdisk| ramdisk.running_command.is_some());
    if forbidden && !running && plan.failure.is_none() {
        return Err(Error::invalid(
            "The node is in maintenance, and [conductor] allow_provisioning_in_maintenance is off.",
        ));
    }
    let driver = Driver::of(conductor, held.node())?;
    match action {
        Action::Schedule => return steps::schedule(conductor, held.node(), plan),
        Action::NextStep => return steps::next(conductor, held, plan),
        Action::AwaitAgent => return agent::await_first_heartbeat(conductor, held, plan).await,
        Action::Agent(command) => return agent::run(conductor, held, plan, command).await,
        Action::AwaitInventory => return inspection::await_inventory(conductor, held, plan).await,
        Action::Pause(length) => tokio::time::sleep(length).await,
        Action::Verify => verify(conductor, &driver, held).await?,
        Action::Power { request, timeout } => {
            power(conductor, &driver, held, request, timeout).await?
        }
        Action::BootFrom { device, persistent } => {
            driver.boot_from(conductor, &mut held.open.node, device, persistent).await?;
        }
        Action::PrepareRamdisk => prepare_ramdisk(conductor, &driver, held, plan).await?,
        Action::AttachRamdisk => {
            let media = plan.boot_media.as_ref();
            driver.boot.attach(conductor, &driver, &mut held.open.node, media).await?;
        }
        Action::DetachRamdisk => {
            held.open.queue(Write::EndSession);
            held.open.queue(Write::RemoveArtefact(Purpose::BootIso));
            driver.boot.detach(conductor, held.node()).await?;
        }
        Action::PrepareImage => plan.image = Some(image::prepare(conductor, held).await?),
        Action::StopAgent => stop_agent(conductor, &driver, held).await?,
        Action::NoteBmcAddresses => inspection::note_bmc_addresses(&mut held.open.node).await,
        Action::ApplyInventory => inspection::apply(conductor, held).await?,
    }
    Ok(Outcome::DONE)
}

async fn verify(conductor: &Conductor, driver: &Driver, held: &mut Held) -> Result<()> {
    if let Some(state) = driver.power.state(conductor, held.node()).await? {
        held.note_power(state);
    }
    match driver.management.describe(conductor, held.node()).await {
        Ok(description) => {
            let node = &mut held.open.node;
            node.status.boot_mode = description.boot_mode;
            if let Some(vendor) = description.vendor {
                node.settings.properties.entry("vendor").or_insert(vendor.into());
            }
        }
        Err(error) => tracing::warn!(node = %held.node().uuid, %error, "cannot read the vendor"),
    }
    Ok(())
}

async fn power(
    conductor: &Conductor,
    driver: &Driver,
    held: &mut Held,
    request: PowerRequest,
    timeout: Option<Duration>,
) -> Result<()> {
    if request.outcome() == PowerState::Off && held.node().settings.disable_power_off {
        return Err(Error::invalid(
            "The node must be powered off for this, but disable_power_off is set.",
        ));
    }
    let options = &conductor.config.conductor;
    let timeout = timeout.unwrap_or(match request {
        PowerRequest::SoftOff | PowerRequest::SoftReboot => options.soft_power_off_timeout,
        _ => options.power_state_change_timeout,
    });
    driver.power.set(conductor, held.node(), request, timeout).await?;
    held.note_power(request.outcome());
    if request != PowerRequest::On {
        held.open.queue(Write::ForgetAgent);
    }
    Ok(())
}

async fn prepare_ramdisk(
    conductor: &Conductor,
    driver: &Driver,
    held: &mut Held,
    plan: &mut Plan,
) -> Result<()> {
    let arguments = agent::kernel_arguments(&conductor.config, held.node(), plan)?;
    let token = Secret::random();
    let media = driver.boot.prepare(conductor, held.node(), arguments, &token).await?;
    held.open.queue(Write::BeginSession(media.is_some().then_some(token)));
    plan.boot_media = media.map(|artefact| image::keep(held, Purpose::BootIso, artefact));
    plan.booted_ramdisk = true;
    plan.ramdisk = None;
    Ok(())
}

async fn stop_agent(conductor: &Conductor, driver: &Driver, held: &mut Held) -> Result<()> {
    let (node, options) = (held.node(), &conductor.config.agent);
    if driver.power.state(conductor, node).await? != Some(PowerState::Off) {
        let forced = node.driver_info.0.get("deploy_forces_oob_reboot").unwrap_or(&Value::Null);
        if flag(forced) == Some(true) {
            agent::tell(conductor, node, "standby.sync", true).await?;
        } else {
            // The agent may be gone before it answers, so only the BMC can say whether this worked.
            agent::tell(conductor, node, "standby.power_off", false).await.ok();
            let patience = options.post_deploy_get_power_state_retry_interval
                * options.post_deploy_get_power_state_retries;
            driver.power.await_state(conductor, node, PowerState::Off, patience).await.ok();
        }
    }
    power(conductor, driver, held, PowerRequest::Off, None).await
}
