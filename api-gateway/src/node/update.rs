//! Changes to a node's settings: patches and maintenance.

use axum::{
    http::{Method, StatusCode},
    response::{IntoResponse, Response},
};
use ferric_model::{ErrorClass, Node, NodeSettings, ProvisionState as S, Secret};
use ferric_proto::conductor::{ConductorClient, NodeUpdate};

use super::{
    network_data::NETWORK_DATA,
    settings::{self, LONGEST_LABEL, ONLY_PATCHED, PROSE, WRITABLE},
};
use crate::{
    error::{Refusal, Result},
    microversions::{Feature, Resource},
    patch::{Attempts, Patch},
    request::{Request, answered},
    shape::{Member, Shape, nullable, optional},
    values::Values,
    view::View,
};

pub const OPTIONS: &[Member] = &[optional("reset_interfaces", Shape::Flag)];
pub const REASON: &[Member] = &[nullable("reason", PROSE)];

const SECRET_FIELDS: &[&str] = &["driver_info", "instance_info"];

/// States that have a target, and in which a node can be patched all the same.
const OPEN_TO_PATCHES: &[S] = &[
    S::AdoptFailed,
    S::CleanFailed,
    S::DeployFailed,
    S::Error,
    S::InspectFailed,
    S::InspectWait,
    S::Inspecting,
    S::RescueFailed,
    S::ServiceFailed,
    S::ServiceHold,
    S::UnrescueFailed,
    S::Verifying,
];

fn members() -> impl Iterator<Item = &'static Member> + Clone {
    WRITABLE.iter().chain(ONLY_PATCHED)
}

pub async fn patch(mut request: Request) -> Result<Response> {
    let patch = Patch::parse(request.body.take())?;
    request.admit(Resource::Node, &["reset_interfaces"])?;
    patch.only(|field| members().any(|member| member.name == field))?;
    request.version.require_fields(Resource::Node, patch.assigned())?;
    if request.parameters.is_true("reset_interfaces") && patch.values("/driver").next().is_none() {
        return Err(Refusal::invalid("reset_interfaces needs a patch that sets the driver."));
    }
    for network_data in patch.values("/network_data") {
        NETWORK_DATA.conform("network_data", &mut network_data.clone())?;
    }
    let view = View::whole(&request).await?;
    Ok(view.reply(&change(&request, Change::Patch(&patch)).await?))
}

pub async fn maintenance(request: Request) -> Result<Response> {
    change(&request, Change::Maintenance(request.route.method == Method::PUT)).await?;
    Ok(StatusCode::ACCEPTED.into_response())
}

#[derive(Clone, Copy)]
enum Change<'a> {
    Patch(&'a Patch),
    Maintenance(bool),
}

/// Applies a change to the node as it is now, however often others change it in between.
async fn change(request: &Request, change: Change<'_>) -> Result<Node> {
    let gateway = &request.gateway;
    let mut node = super::subject(request).await?;
    let mut attempts = Attempts::default();
    loop {
        let (settings, driver_info, instance_info) = match change {
            Change::Patch(patch) => (
                patched(request, &node, patch).await?,
                patch.within("driver_info")?,
                patch.within("instance_info")?,
            ),
            Change::Maintenance(maintenance) => {
                let maintenance_reason = request.parameters.string("reason");
                let settings =
                    NodeSettings { maintenance, maintenance_reason, ..node.settings.clone() };
                (settings, Default::default(), Default::default())
            }
        };
        let conductor =
            gateway.conductors.link(node.uuid, &settings).await.map_err(Refusal::of_reference)?;
        let claims = settings.instance_uuid.is_some() && node.settings.instance_uuid.is_none();
        let update = NodeUpdate {
            node_id: node.uuid,
            version: node.version,
            settings,
            driver_info: Secret::new(driver_info),
            instance_info: Secret::new(instance_info),
        };
        match answered(conductor.update_node(request.caller(), update)).await {
            Ok(node) => return Ok(node),
            // Nova repeats its claim after 503, but gives the build up after 409.
            Err(error) if error.class == ErrorClass::NodeLocked && claims => {
                return Err(Refusal::unavailable(error.message));
            }
            Err(error) => attempts.after(error).await?,
        }
        node = gateway.store.node(&node.uuid.into()).await?;
    }
}

fn check_state(request: &Request, node: &Node, patch: &Patch) -> Result<()> {
    let state = node.status.provision_state;
    let busy = node.status.target_provision_state.is_some() && !OPEN_TO_PATCHES.contains(&state)
        || state == S::Inspecting && request.version.has(Feature::InspectWaitState);
    // An operator can always take the instance off a node that is stuck.
    if !busy || node.settings.maintenance && patch.only_removes("/instance_uuid") {
        return Ok(());
    }
    let message = format!("Node {} cannot be changed in the state \"{state}\".", node.uuid);
    Err(Refusal::conflict(message))
}

async fn patched(request: &Request, node: &Node, patch: &Patch) -> Result<NodeSettings> {
    let before = &node.settings;
    let mut parent = before.parent_node;
    if let Some(reference) = patch.values("/parent_node").last() {
        let owner = before.owner.as_deref();
        parent = Some(super::linked(request, "parent_node", reference, owner).await?.uuid);
        if parent == Some(node.uuid) {
            return Err(Refusal::invalid("A node cannot be its own parent."));
        }
    }
    check_state(request, node, patch)?;
    patch.values("/name").try_for_each(|name| settings::check_name(request, name))?;

    let mut document = patch.apply(settings::document(node)?, SECRET_FIELDS)?;
    if let Some(reference) = document.get_mut("parent_node").filter(|value| !value.is_null()) {
        *reference = parent.map(|uuid| uuid.to_string()).into();
    }
    let mut document = Values::checked("patch", members(), document)?;
    let mut after = settings::read(&mut document)?;
    after.maintenance_reason.clone_from(&before.maintenance_reason);
    if after.properties != before.properties {
        settings::check_properties(&after.properties)?;
    }

    let instance_info = Values(document.take_object("instance_info"));
    if after.instance_name.is_none() && instance_info.0 != node.instance_info.0 {
        after.instance_name = (instance_info.filled("display_name"))
            .filter(|name| name.chars().count() <= LONGEST_LABEL)
            .map(str::to_owned);
    }
    if request.parameters.is_true("reset_interfaces") && after.driver != before.driver {
        let chosen = |field: String| patch.assigned().any(|assigned| assigned == field);
        after.interfaces.retain(|kind, _| chosen(settings::interface_field(*kind)));
    }
    Ok(after)
}
