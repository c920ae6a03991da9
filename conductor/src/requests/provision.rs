//! The provision verbs. Each stores the new state with its plan before it returns.

use std::sync::Arc;

use ferric_model::{
    Error, ErrorClass, Event, InterfaceKind as Kind, Node, ProvisionState as State, Result, Secret,
};
use ferric_proto::conductor::{Caller, Provision};
use uuid::Uuid;

use super::require_unprotected;
use crate::{
    Conductor,
    drivers::{Driver, image},
    engine,
    held::Held,
    plan::Operation,
};

pub async fn act(
    conductor: Arc<Conductor>,
    caller: Caller,
    node: Uuid,
    mut verb: Provision,
) -> Result<()> {
    if let Provision::Deploy { configdrive, .. } = &mut verb
        && let Some(drive) = configdrive.take().filter(|drive| !image::is_blank(drive.expose()))
    {
        *configdrive = Some(Secret::new(image::check_config_drive(drive.into_exposed()).await?));
    }
    admit(&conductor, &verb).await?;
    let (conductor, verb) = (&conductor, &verb);
    conductor
        .with_idle(node, &caller.request_id, |mut held| async move {
            apply(conductor, &mut held, verb)?;
            conductor.launch(held).await
        })
        .await
}

/// Requests that arrive together may all pass, so the limit can be overshot by as many.
async fn admit(conductor: &Conductor, verb: &Provision) -> Result<()> {
    let options = &conductor.config.conductor;
    let (states, option, limit): (&[_], _, _) = match verb {
        Provision::Deploy { .. } => (
            &[State::Deploying, State::DeployWait],
            "max_concurrent_deploy",
            options.max_concurrent_deploy,
        ),
        Provision::Clean { .. } | Provision::Undeploy => (
            &[State::Deleting, State::Cleaning, State::CleanWait],
            "max_concurrent_clean",
            options.max_concurrent_clean,
        ),
        _ => return Ok(()),
    };
    if conductor.store.count_nodes(states).await? < limit.into() {
        return Ok(());
    }
    Err(ErrorClass::Overloaded.error(format!("{limit} such operations are under way, which is all that [conductor] {option} allows. Try again later.")))
}

fn apply(conductor: &Conductor, held: &mut Held, verb: &Provision) -> Result<()> {
    let (config, node) = (&conductor.config, held.node());
    let validate = |kinds: &[Kind]| Driver::of(conductor, node)?.validate(config, node, kinds);
    let mut requested = Vec::new();
    let (event, operation) = match verb {
        Provision::Abort => return engine::abort(held),
        Provision::Manage if held.state() != State::Enroll => return held.fire(Event::Manage),
        Provision::Manage => (Event::Manage, Operation::Verify),
        Provision::Provide => {
            if !config.conductor.allow_provisioning_in_maintenance {
                require_in_service(node, "provided")?;
            }
            if node.settings.retired {
                return Err(Error::invalid(format!(
                    "Node {} is retired, so it cannot be provided.",
                    node.uuid
                )));
            }
            (Event::Provide, Operation::AutomatedClean)
        }
        Provision::Inspect => {
            validate(&[Kind::Power, Kind::Inspect])?;
            (Event::Inspect, Operation::Inspect)
        }
        Provision::Clean { disable_ramdisk: true, .. } => {
            return Err(ErrorClass::Unsupported.error("Every clean step of this node needs the ramdisk, so disable_ramdisk cannot be used."));
        }
        Provision::Clean { steps, .. } => {
            require_in_service(node, "cleaned")?;
            validate(&[Kind::Power, Kind::Network])?;
            requested.clone_from(steps);
            (Event::Clean, Operation::ManualClean)
        }
        Provision::Deploy { rebuild, configdrive, steps } => {
            let event = if *rebuild { Event::Rebuild } else { Event::Deploy };
            require_in_service(node, "deployed")?;
            if *rebuild {
                require_unprotected(node)?;
            }
            held.accepts(event)?;
            validate(&[Kind::Power, Kind::Deploy])
                .and_then(|()| engine::check_requested(conductor, node, steps))
                .map_err(|error| error.during(format!("Node {} cannot be deployed", node.uuid)))?;
            requested.clone_from(steps);
            if let Some(drive) = configdrive {
                held.open
                    .node
                    .instance_info
                    .0
                    .insert("configdrive".to_owned(), drive.expose().clone());
            }
            (event, Operation::Deploy)
        }
        Provision::Undeploy => {
            require_unprotected(node)?;
            validate(&[Kind::Power])?;
            (Event::Delete, Operation::TearDown)
        }
    };
    held.fire(event)?;
    engine::begin(conductor, held, operation, requested)
}

fn require_in_service(node: &Node, what: &str) -> Result<()> {
    let refusal =
        || Error::invalid(format!("Node {} is in maintenance, so it cannot be {what}.", node.uuid));
    if node.settings.maintenance { Err(refusal()) } else { Ok(()) }
}
