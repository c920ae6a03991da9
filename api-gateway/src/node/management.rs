//! Questions for a node's driver, and its boot device.

use axum::{
    Json,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use ferric_proto::conductor::ConductorClient;
use serde_json::{Value, json};

use crate::{
    error::{Refusal, Result, quoted},
    request::{Request, answered},
    shape::{Member, Shape, TEXT, nullable, required},
};

pub const BOOT_DEVICE: &[Member] =
    &[required("boot_device", TEXT), nullable("persistent", Shape::Flag)];

pub async fn validate(request: Request) -> Result<Response> {
    let gateway = &request.gateway;
    let named = super::named(&request)?.ok_or_else(|| Refusal::invalid("Name a node."))?;
    let node = super::find(&request, named).await?;
    let conductor = gateway.conductors.link(node.uuid, &node.settings).await?;
    let call = conductor.validate_driver_interfaces(request.caller(), node.uuid);
    let results = answered(call).await?.into_iter().map(|(kind, reason)| match reason {
        None => (kind.to_string(), json!({"result": true})),
        Some(reason) => (kind.to_string(), json!({"result": false, "reason": reason})),
    });
    Ok(Json(results.collect::<Value>()).into_response())
}

pub async fn boot_device(request: Request) -> Result<Response> {
    let (node, conductor) = super::served_subject(&request).await?;
    let call = conductor.get_boot_device(request.caller(), node.uuid);
    Ok(Json(answered(call).await?).into_response())
}

pub async fn supported_boot_devices(request: Request) -> Result<Response> {
    let (node, conductor) = super::served_subject(&request).await?;
    let call = conductor.get_supported_boot_devices(request.caller(), node.uuid);
    Ok(Json(json!({"supported_boot_devices": answered(call).await?})).into_response())
}

pub async fn set_boot_device(request: Request) -> Result<Response> {
    let (node, conductor) = super::served_subject(&request).await?;
    let name = request.parameters.text("boot_device").unwrap_or_default();
    let unknown = |_| Refusal::invalid(format!("{} is not a boot device.", quoted(name)));
    let device = name.parse().map_err(unknown)?;
    let persistent = request.parameters.is_true("persistent");
    answered(conductor.set_boot_device(request.caller(), node.uuid, device, persistent)).await?;
    Ok(StatusCode::NO_CONTENT.into_response())
}
