//! `/v1/nodes`.

pub mod create;
mod fields;
pub mod history;
pub mod list;
pub mod management;
mod network_data;
pub mod power;
pub mod provision;
mod settings;
mod steps;
pub mod update;

use axum::{
    Json,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use ferric_model::{ErrorClass, Ident, Node};
use ferric_proto::conductor::ConductorClient;

use crate::{
    error::{Refusal, Result, Stage, quoted},
    ident,
    microversions::{Gate, Resource},
    request::{Request, answered},
    shape::{Member, Shape, optional},
    view::{self, View},
};

pub const BY_PARAMETER: &[Member] =
    &[optional("node", Shape::UuidOrName), optional("node_uuid", Shape::Uuid)];

const NAMES: Gate = Gate::Field(Resource::Node, "name");

fn malformed(text: &str) -> Refusal {
    Refusal::invalid(format!("{} is neither a UUID nor a valid name.", quoted(text)))
}

/// The node that a UUID or a name stands for. Every request finds its nodes through this.
pub async fn find(request: &Request, text: &str) -> Result<Node> {
    let ident = match ident::uuid(text) {
        Some(uuid) => Ident::Uuid(uuid),
        None if !ident::is_uuid_or_name(text) => return Err(malformed(text)),
        None if !request.version.shows(NAMES) => {
            let message = format!("Node {text} could not be found: this API version has no names.");
            return Err(ErrorClass::NotFound.error(message).into());
        }
        None if !ident::is_name(text, request.version) => return Err(malformed(text)),
        None => Ident::Name(text.to_owned()),
    };
    Ok(request.gateway.store.node(&ident).await?)
}

/// The node in the request's path.
pub async fn subject(request: &Request) -> Result<Node> {
    if !ident::is_uuid_or_name(&request.subject) {
        return Err(malformed(&request.subject).at(Stage::Routing));
    }
    match find(request, &request.subject).await {
        Err(refusal) if refusal.status == StatusCode::NOT_FOUND && request.suffix_dropped => {
            find(request, &format!("{}.json", request.subject)).await
        }
        found => found,
    }
}

/// The node in the request's path, if a conductor can act on it.
async fn served_subject(request: &Request) -> Result<(Node, ferric_proto::Link)> {
    let node = subject(request).await?;
    let conductor = request.gateway.conductors.link(node.uuid, &node.settings).await?;
    Ok((node, conductor))
}

/// How a request that can also name a node by [`BY_PARAMETER`] names one, if it does.
pub fn named(request: &Request) -> Result<Option<&str>> {
    let parameters = &request.parameters;
    let in_path = Some(request.subject.as_str()).filter(|subject| !subject.is_empty());
    let text = in_path.or(parameters.text("node_uuid")).or(parameters.text("node"));
    if text.is_some_and(|text| ident::uuid(text).is_none()) {
        request.version.require(NAMES)?;
    }
    Ok(text)
}

/// The node that a body refers to as `field`, which must have the owner of the referring side.
pub async fn linked(
    request: &Request,
    field: &str,
    reference: &serde_json::Value,
    owner: Option<&str>,
) -> Result<Node> {
    let text = reference.as_str();
    let text = text.ok_or_else(|| Refusal::invalid(format!("{field} must name a node.")))?;
    let node = find(request, text).await.map_err(Refusal::of_reference)?;
    if node.settings.owner.as_deref() != owner {
        return Err(Refusal::invalid(format!("{field} must name a node with the same owner.")));
    }
    Ok(node)
}

pub async fn show(request: Request) -> Result<Response> {
    view::show(&request, &subject(&request).await?).await
}

pub async fn states(request: Request) -> Result<Response> {
    let node = subject(&request).await?;
    Ok(View::of(&request, |field| fields::STATES.contains(&field)).await?.reply(&node))
}

pub async fn inventory(request: Request) -> Result<Response> {
    let node = subject(&request).await?;
    match request.gateway.store.inventory(node.id).await? {
        Some(inventory) => Ok(Json(inventory).into_response()),
        None => Err(Refusal::not_found(format!("Node {} has no inventory yet.", node.uuid))),
    }
}

pub async fn delete(request: Request) -> Result<Response> {
    let gateway = &request.gateway;
    let node = subject(&request).await?;
    let conductor =
        gateway.conductors.link(node.uuid, &node.settings).await.map_err(Refusal::of_reference)?;
    answered(conductor.destroy_node(request.caller(), node.uuid)).await?;
    Ok(StatusCode::NO_CONTENT.into_response())
}

/// The reply to a change of state that has begun.
fn accepted(request: &Request) -> Response {
    request.locating(StatusCode::ACCEPTED, &format!("nodes/{}/states", request.subject), ())
}
