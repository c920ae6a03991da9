//! Creating, patching and deleting ports.

use axum::{
    http::StatusCode,
    response::{IntoResponse, Response},
};
use ferric_model::{Error, Node, Port, PortSettings, ProvisionState};
use ferric_proto::conductor::ConductorClient;
use serde_json::Value;
use uuid::Uuid;

use super::link;
use crate::{
    error::{Refusal, Result},
    microversions::{Feature, Gate, Resource},
    node,
    patch::{Attempts, Patch},
    request::{Request, answered},
    shape::{Member, OBJECT, Shape, TEXT, nullable, optional, required},
    values::Values,
    view::View,
};

const WRITABLE: &[Member] = &[
    required("address", Shape::Mac),
    optional("available_for_dynamic_portgroup", Shape::Bool),
    nullable("category", Shape::Text(0, 80)),
    nullable("description", Shape::Text(0, 255)),
    nullable("extra", OBJECT),
    nullable("is_smartnic", Shape::Flag),
    nullable("local_link_connection", link::KEYS),
    nullable("name", Shape::Text(0, 255)),
    optional("node_ident", TEXT),
    optional("node_uuid", Shape::Uuid),
    nullable("physical_network", Shape::Text(0, 64)),
    nullable("portgroup_uuid", Shape::Uuid),
    nullable("pxe_enabled", Shape::Flag),
    nullable("vendor", Shape::Text(0, 32)),
];

const ONLY_AT_CREATION: &[Member] = &[nullable("uuid", Shape::Uuid)];

/// The other fields can be patched at any version.
const VERSIONED_IN_PATCHES: &[&str] =
    &["is_smartnic", "local_link_connection", "physical_network", "portgroup_uuid", "pxe_enabled"];

/// The settings in a checked document, with the defaults for what it leaves out.
fn read(document: &mut Values, node_uuid: Uuid) -> Result<PortSettings> {
    let address = document.text("address").unwrap_or_default().parse()?;
    let defaults = PortSettings::new(node_uuid, address);
    Ok(PortSettings {
        name: document.string("name"),
        description: document.string("description"),
        extra: document.take_object("extra"),
        local_link_connection: link::complete(document.take_object("local_link_connection"))?,
        pxe_enabled: document.flag("pxe_enabled").unwrap_or(defaults.pxe_enabled),
        physical_network: document.string("physical_network"),
        is_smartnic: document.is_true("is_smartnic"),
        vendor: document.string("vendor"),
        category: document.string("category"),
        available_for_dynamic_portgroup: (document.flag("available_for_dynamic_portgroup"))
            .unwrap_or(defaults.available_for_dynamic_portgroup),
        ..defaults
    })
}

fn check_networks(document: &Values) -> Result<()> {
    if let Some(portgroup) = document.text("portgroup_uuid") {
        return Err(super::no_such_portgroup(portgroup).of_reference());
    }
    if document.text("physical_network") == Some("") {
        return Err(Refusal::invalid("physical_network cannot be empty. Leave it out instead."));
    }
    Ok(())
}

pub async fn create(mut request: Request) -> Result<Response> {
    let members = WRITABLE.iter().chain(ONLY_AT_CREATION);
    let mut document = Values::checked("port", members, request.body.take())?;
    let (gateway, version) = (&request.gateway, request.version);
    let mut settings = read(&mut document, Uuid::nil())?;
    let reference = match (document.text("node_uuid"), document.text("node_ident")) {
        (Some(uuid), None) => uuid,
        (None, Some(ident)) if !ident.is_empty() => {
            version.require(Gate::Behaviour(Feature::PortByNodeName))?;
            ident
        }
        _ => return Err(Refusal::invalid("A port needs either node_uuid or node_ident.")),
    };
    let node = node::find(&request, reference).await.map_err(Refusal::of_reference)?;
    settings.node_uuid = node.uuid;

    version.require_fields(Resource::Port, document.0.keys())?;
    let link = &settings.local_link_connection;
    link::check_version(link, version)?;
    check_networks(&document)?;
    if settings.is_smartnic && !(link.contains_key("port_id") && link.contains_key("hostname")) {
        let message = "A smart NIC needs port_id and hostname in local_link_connection.";
        return Err(Refusal::invalid(message));
    }

    let conductor = gateway.conductors.link(node.uuid, &node.settings).await?;
    let uuid = document.uuid("uuid").unwrap_or_else(Uuid::new_v4);
    let port = answered(conductor.create_port(request.caller(), uuid, settings)).await?;
    let body = View::whole(&request).await?.reply(&port);
    Ok(request.locating(StatusCode::CREATED, &format!("ports/{}", port.uuid), body))
}

pub async fn patch(mut request: Request) -> Result<Response> {
    let patch = Patch::parse(request.body.take())?;
    let (gateway, version) = (&request.gateway, request.version);
    patch.only(|field| WRITABLE.iter().any(|member| member.name == field))?;
    let touched =
        VERSIONED_IN_PATCHES.iter().filter(|field| patch.sets_or_removes(&format!("/{field}")));
    version.require_fields(Resource::Port, touched)?;
    if patch.sets_or_removes("/local_link_connection/network_type") {
        version.require(Gate::Behaviour(Feature::LinkNetworkType))?;
    }

    let mut port = super::subject(&request).await?;
    let uuid = port.uuid;
    let mut attempts = Attempts::default();
    loop {
        let (settings, conductor) = patched(&request, &port, &patch).await?;
        match answered(conductor.update_port(request.caller(), port, settings)).await {
            Ok(port) => return Ok(View::whole(&request).await?.reply(&port)),
            Err(error) => attempts.after(error).await?,
        }
        port = gateway.store.port(&uuid.into()).await?;
    }
}

async fn node_of(request: &Request, port: &Port) -> Result<Node> {
    Ok(request.gateway.store.node(&port.settings.node_uuid.into()).await?)
}

async fn patched(
    request: &Request,
    port: &Port,
    patch: &Patch,
) -> Result<(PortSettings, ferric_proto::Link)> {
    let mut node = node_of(request, port).await?;
    if let Some(reference) = patch.values("/node_uuid").last() {
        node =
            node::linked(request, "node_uuid", reference, node.settings.owner.as_deref()).await?;
    }
    let mut document = serde_json::to_value(&port.settings).map_err(Error::internal)?;
    document["portgroup_uuid"] = Value::Null;
    let mut document = patch.apply(document, &[])?;
    document["node_uuid"] = node.uuid.to_string().into();

    let mut document = Values::checked("patch", WRITABLE.iter(), document)?;
    let mut settings = read(&mut document, node.uuid)?;
    // Removing the flag turns it off, although a new port has it on.
    settings.pxe_enabled = document.is_true("pxe_enabled");
    check_networks(&document)?;
    if node.status.provision_state == ProvisionState::Inspecting
        && request.version.has(Feature::InspectWaitState)
    {
        let message =
            format!("The ports of node {} cannot change while it is inspected.", node.uuid);
        return Err(Refusal::conflict(message));
    }
    Ok((settings, request.gateway.conductors.link(node.uuid, &node.settings).await?))
}

pub async fn delete(request: Request) -> Result<Response> {
    let gateway = &request.gateway;
    Shape::Uuid.conform("port", &mut request.subject.as_str().into())?;
    let port = super::subject(&request).await?;
    let node = node_of(&request, &port).await?;
    let conductor = gateway.conductors.link(node.uuid, &node.settings).await?;
    answered(conductor.destroy_port(request.caller(), port.uuid)).await?;
    Ok(StatusCode::NO_CONTENT.into_response())
}
