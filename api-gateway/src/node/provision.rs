//! `PUT /v1/nodes/{node}/states/provision`.

use axum::response::Response;
use ferric_model::{Event, Node, ProvisionState, Secret};
use ferric_proto::conductor::{ConductorClient, Provision};
use serde_json::Value;

use super::steps;
use crate::{
    error::{Refusal, Result, quoted},
    microversions::{Feature, Gate, Resource},
    request::{Request, answered},
    shape::{Member, OBJECT, Shape, TEXT, nullable, optional, required},
    version::Version,
};

const STEPS: Shape = Shape::Array(&Shape::Any);

pub const ACTION: &[Member] = &[
    required("target", TEXT),
    nullable("configdrive", Shape::Either(&[TEXT, OBJECT])),
    nullable("clean_steps", STEPS),
    nullable("deploy_steps", STEPS),
    nullable("service_steps", STEPS),
    nullable("rescue_password", TEXT),
    nullable("disable_ramdisk", Shape::Flag),
    nullable("runbook", TEXT),
];

const VERBS: &[(&str, Event)] = &[
    ("abort", Event::Abort),
    ("active", Event::Deploy),
    ("adopt", Event::Adopt),
    ("clean", Event::Clean),
    ("deleted", Event::Delete),
    ("deploy", Event::Deploy),
    ("inspect", Event::Inspect),
    ("manage", Event::Manage),
    ("provide", Event::Provide),
    ("rebuild", Event::Rebuild),
    ("rescue", Event::Rescue),
    ("service", Event::Service),
    ("undeploy", Event::Delete),
    ("unhold", Event::Unhold),
    ("unrescue", Event::Unrescue),
];

const CONFIG_DRIVE_PARTS: Shape = Shape::Closed(&[
    optional("meta_data", OBJECT),
    optional("network_data", OBJECT),
    optional("vendor_data", OBJECT),
    nullable("user_data", Shape::Either(&[TEXT, OBJECT, Shape::Array(&Shape::Any)])),
]);

pub async fn change(mut request: Request) -> Result<Response> {
    let node = super::subject(&request).await?;
    let verb = request.parameters.string("target").unwrap_or_default();
    let event = event(request.version, &verb, &node)?;
    let action = action(&mut request, &verb, event, &node)?;
    let gateway = &request.gateway;
    let conductor = gateway.conductors.link(node.uuid, &node.settings).await?;
    answered(conductor.do_provisioning_action(request.caller(), node.uuid, action)).await?;
    Ok(super::accepted(&request))
}

/// The event behind a verb, if the node's state allows it.
fn event(version: Version, verb: &str, node: &Node) -> Result<Event> {
    let (uuid, state) = (node.uuid, node.status.provision_state);
    // The versions of these two are checked after the state.
    if !matches!(verb, "service" | "unhold") && VERBS.iter().any(|(name, _)| *name == verb) {
        version.require(Gate::Verb(verb))?;
    }
    if matches!(verb, "active" | "rebuild") && node.settings.maintenance {
        return Err(Refusal::invalid(format!("Node {uuid} cannot be deployed in maintenance.")));
    }
    let event = VERBS.iter().find(|(name, _)| *name == verb).map(|(_, event)| *event);
    match (event, &node.reservation) {
        (Some(event), _) if state.after(event).is_some() => Ok(event),
        (_, Some(host)) => Err(Refusal::conflict(format!(
            "Node {uuid} is locked by host {host}. Try again when its operation ends."
        ))),
        (Some(_), None) => Err(Refusal::invalid(format!(
            "The target \"{verb}\" cannot be set while node {uuid} is in the state \"{state}\"."
        ))),
        (None, None) => Err(Refusal::invalid(format!("{} is not a target.", quoted(verb)))),
    }
}

fn action(request: &mut Request, verb: &str, event: Event, node: &Node) -> Result<Provision> {
    let (version, parameters) = (request.version, &mut request.parameters);
    let since = |name| version.require(Gate::Parameter(Resource::Node, name));
    let only_with = |name: &str, verbs: &[&str]| {
        if verbs.contains(&verb) {
            return Ok(());
        }
        Err(Refusal::invalid(format!("{name} goes only with the target {}.", verbs.join(" or "))))
    };

    let mut configdrive = parameters.take("configdrive");
    if let Some(configdrive) = &mut configdrive {
        only_with("configdrive", &["active", "rebuild"])?;
        if event == Event::Rebuild {
            version.require(Gate::Behaviour(Feature::ConfigDriveOnRebuild))?;
        }
        check_config_drive(version, configdrive)?;
    }
    if parameters.filled("runbook").is_some() {
        since("runbook")?;
        return Err(Refusal::invalid("Runbooks are not supported."));
    }
    if parameters.has("disable_ramdisk") {
        only_with("disable_ramdisk", &["clean", "service"])?;
        since("disable_ramdisk")?;
    }
    let clean_steps = parameters.take("clean_steps");
    if clean_steps.is_some() {
        only_with("clean_steps", &["clean"])?;
    }
    let deploy_steps = parameters.take("deploy_steps");
    if deploy_steps.is_some() {
        since("deploy_steps")?;
        only_with("deploy_steps", &["active", "rebuild"])?;
    }
    if parameters.has("rescue_password") {
        only_with("rescue_password", &["rescue"])?;
    }
    match (event, node.status.provision_state) {
        (Event::Abort, ProvisionState::InspectWait) => {
            version.require(Gate::Behaviour(Feature::AbortOfInspection))?;
        }
        (Event::Abort, ProvisionState::DeployWait) => {
            version.require(Gate::Behaviour(Feature::AbortOfDeployment))?;
        }
        _ => {}
    }
    if parameters.take("service_steps").is_some() {
        only_with("service_steps", &["service"])?;
    }
    version.require(Gate::Verb(verb))?;

    Ok(match event {
        Event::Abort => Provision::Abort,
        Event::Delete => Provision::Undeploy,
        Event::Inspect => Provision::Inspect,
        Event::Manage => Provision::Manage,
        Event::Provide => Provision::Provide,
        Event::Clean if clean_steps.is_none() => {
            return Err(Refusal::invalid("The target clean needs clean_steps."));
        }
        Event::Clean => Provision::Clean {
            steps: steps::read("clean_steps", steps::CLEAN, clean_steps)?,
            disable_ramdisk: parameters.is_true("disable_ramdisk"),
        },
        Event::Deploy | Event::Rebuild => Provision::Deploy {
            rebuild: event == Event::Rebuild,
            configdrive: configdrive.map(Secret::new),
            steps: steps::read("deploy_steps", steps::DEPLOY, deploy_steps)?,
        },
        _ => return Err(Refusal::invalid(format!("The target \"{verb}\" is not supported."))),
    })
}

fn check_config_drive(version: Version, configdrive: &mut Value) -> Result<()> {
    if let Some(text) = configdrive.as_str() {
        let base64 = |byte: u8| byte.is_ascii_alphanumeric() || b"+/=\n\r\t ".contains(&byte);
        if text.bytes().all(base64) || text.contains("://") {
            return Ok(());
        }
        return Err(Refusal::invalid("configdrive must be an object, a URL or base64 text."));
    }
    CONFIG_DRIVE_PARTS.conform("configdrive", configdrive)?;
    version.require(Gate::Behaviour(Feature::ConfigDriveAsObject))?;
    if configdrive.get("vendor_data").is_some() {
        version.require(Gate::Behaviour(Feature::ConfigDriveVendorData))?;
    }
    Ok(())
}
