//! `PUT /v1/nodes/{node}/states/power`.

use axum::response::Response;
use ferric_model::{PowerRequest, PowerState, ProvisionState};
use ferric_proto::conductor::ConductorClient;

use crate::{
    error::{Refusal, Result, quoted},
    microversions::{Gate, Resource},
    request::{Request, answered},
    shape::{Member, Shape, TEXT, nullable, required},
};

pub const ACTION: &[Member] = &[required("target", TEXT), nullable("timeout", Shape::Integer)];

pub async fn change(request: Request) -> Result<Response> {
    let (node, conductor) = super::served_subject(&request).await?;
    let target = request.parameters.text("target").unwrap_or_default();
    let timeout = request.parameters.integer("timeout");
    request.version.require(Gate::Verb(target))?;
    if timeout != Some(0) {
        request.admit(Resource::Node, &["timeout"])?;
    }
    let timeout = timeout.map(|seconds| {
        let seconds = u32::try_from(seconds).ok().filter(|seconds| *seconds > 0);
        seconds.ok_or_else(|| Refusal::invalid("timeout must be a positive number of seconds."))
    });
    let timeout = timeout.transpose()?;
    let target: PowerRequest = target.parse().map_err(|_| {
        Refusal::invalid(format!(
            "{} is not one of: power on, power off, rebooting, soft power off, soft rebooting.",
            quoted(target)
        ))
    })?;
    let uuid = node.uuid;
    if matches!(node.status.provision_state, ProvisionState::Cleaning | ProvisionState::CleanWait) {
        let message = format!("The power of node {uuid} cannot be changed while it is cleaned.");
        return Err(Refusal::invalid(message));
    }
    if node.settings.disable_power_off && target.outcome() == PowerState::Off {
        return Err(Refusal::conflict(format!("Node {uuid} has disable_power_off set.")));
    }
    answered(conductor.change_node_power_state(request.caller(), uuid, target, timeout)).await?;
    Ok(super::accepted(&request))
}
