//! `/v1/ports`.

mod link;
pub mod list;
pub mod write;

use axum::response::Response;
use ferric_model::{Ident, Port};

use crate::{
    error::{Refusal, Result},
    ident,
    microversions::Resource,
    request::Request,
    shape::Shape,
    view::{self, Cell, Field, Shown, field},
};

impl Shown for Port {
    const RESOURCE: Resource = Resource::Port;
    const COLLECTION: &'static str = "ports";
    const BRIEF: &'static [&'static str] = &["uuid", "address"];
    const FIELDS: &'static [Field<Self>] = &[
        field("uuid", |p, _| p.uuid.into()),
        field("created_at", |p, _| p.created_at.into()),
        field("updated_at", |p, _| p.updated_at.into()),
        field("address", |p, _| Cell::Mac(p.settings.address)),
        field("node_uuid", |p, _| p.settings.node_uuid.into()),
        field("name", |p, _| p.settings.name.as_deref().into()),
        field("description", |p, _| p.settings.description.as_deref().into()),
        field("extra", |p, _| Cell::Object(&p.settings.extra)),
        field("internal_info", |p, _| Cell::Object(&p.internal_info)),
        field("local_link_connection", |p, context| {
            link::shown(&p.settings.local_link_connection, context.version)
        }),
        field("pxe_enabled", |p, _| p.settings.pxe_enabled.into()),
        field("physical_network", |p, _| p.settings.physical_network.as_deref().into()),
        field("is_smartnic", |p, _| p.settings.is_smartnic.into()),
        field("vendor", |p, _| p.settings.vendor.as_deref().into()),
        field("category", |p, _| p.settings.category.as_deref().into()),
        field("available_for_dynamic_portgroup", |p, _| {
            p.settings.available_for_dynamic_portgroup.into()
        }),
        field("links", |_, _| Cell::Links("")),
        // Ferric has no portgroups, so no port is in one.
        field("portgroup_uuid", |_, _| Cell::Null),
    ];

    fn key(&self) -> String {
        self.uuid.to_string()
    }
}

fn no_such_portgroup(ident: &str) -> Refusal {
    Refusal::not_found(format!("Portgroup {ident} could not be found."))
}

/// The port in the request's path.
async fn subject(request: &Request) -> Result<Port> {
    let text = &request.subject;
    Shape::UuidOrName.conform("port", &mut text.as_str().into())?;
    let ident = ident::uuid(text).map_or_else(|| Ident::Name(text.clone()), Ident::Uuid);
    Ok(request.gateway.store.port(&ident).await?)
}

pub async fn show(request: Request) -> Result<Response> {
    view::show(&request, &subject(&request).await?).await
}
