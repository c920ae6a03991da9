//! Enrolling a node.

use axum::{http::StatusCode, response::Response};
use ferric_model::{NewNode, ProvisionState, Sensitive};
use ferric_proto::conductor::ConductorClient;
use uuid::Uuid;

use super::settings::{self, WRITABLE};
use crate::{
    error::{Refusal, Result},
    microversions::{Feature, Resource},
    request::{Request, answered},
    shape::{Member, Shape, TEXT, nullable},
    values::Values,
    view::View,
};

const ONLY_AT_CREATION: &[Member] = &[
    nullable("uuid", Shape::Uuid),
    nullable("boot_mode", TEXT),
    nullable("console_enabled", Shape::Flag),
    nullable("secure_boot", Shape::Flag),
];

pub async fn create(mut request: Request) -> Result<Response> {
    let members = WRITABLE.iter().chain(ONLY_AT_CREATION);
    let mut document = Values::checked("node", members, request.body.take())?;
    let (gateway, version) = (&request.gateway, request.version);

    let given = document.0.keys().filter(|name| match name.as_str() {
        "conductor_group" => document.text(name) != Some(""),
        _ => document.has(name),
    });
    version.require_fields(Resource::Node, given)?;
    if document.has("boot_mode")
        || document.has("secure_boot")
        || document.is_true("console_enabled")
    {
        let message = "boot_mode, secure_boot and console_enabled report on the server, and \
                       cannot be set at enrolment.";
        return Err(Refusal::invalid(message));
    }
    if let Some(name) = document.get("name") {
        settings::check_name(&request, name)?;
    }

    let mut settings = settings::read(&mut document)?;
    if document.filled("resource_class").is_none() {
        settings.resource_class.clone_from(&gateway.config.default.default_resource_class);
    }
    if let Some(parent) = document.take("parent_node") {
        let owner = settings.owner.as_deref();
        settings.parent_node =
            Some(super::linked(&request, "parent_node", &parent, owner).await?.uuid);
    }
    let uuid = document.uuid("uuid").unwrap_or_else(Uuid::new_v4);
    let conductor =
        gateway.conductors.link(uuid, &settings).await.map_err(Refusal::of_reference)?;
    settings::check_properties(&settings.properties)?;

    let new = NewNode {
        uuid,
        provision_state: if version.has(Feature::EnrollState) {
            ProvisionState::Enroll
        } else {
            ProvisionState::Available
        },
        driver_info: Sensitive(document.take_object("driver_info")),
        instance_info: Sensitive(document.take_object("instance_info")),
        settings,
    };
    let view = View::whole(&request).await?;
    let node = answered(conductor.create_node(request.caller(), new)).await?;
    Ok(request.locating(StatusCode::CREATED, &format!("nodes/{}", node.uuid), view.reply(&node)))
}
