//! Lists of ports.

use axum::{http::StatusCode, response::Response};
use ferric_model::Port;
use ferric_store::PortFilter;

use crate::{
    error::{Refusal, Result},
    listing::{Listing, named_fields, uuid_marker},
    microversions::Resource,
    node,
    request::Request,
    shape::{Member, Shape, TEXT, optional},
};

pub const FILTERS: &[Member] = &[
    optional("address", Shape::Mac),
    optional("conductor_groups", Shape::List),
    optional("description_contains", TEXT),
    optional("portgroup", Shape::UuidOrName),
    optional("shard", Shape::List),
];

const ALIKE: &[&str] = &["portgroup_id", "version"];

pub async fn brief(request: Request) -> Result<Response> {
    list(&request, false).await
}

pub async fn detail(request: Request) -> Result<Response> {
    list(&request, true).await
}

async fn list(request: &Request, detailed: bool) -> Result<Response> {
    let (store, parameters) = (&request.gateway.store, &request.parameters);
    let marker = uuid_marker(request)?;
    let named = named_fields::<Port>(request)?;
    request.admit(Resource::Port, &["portgroup", "shard"])?;
    let node = node::named(request)?;
    let listing = Listing::new::<Port>(request, named, detailed)?;
    let after = match marker {
        Some(marker) => Some(store.port(&marker.into()).await?.id.0),
        None => None,
    };

    let mut filter = PortFilter {
        address: parameters.text("address").map(str::parse).transpose()?,
        conductor_groups: parameters.lowercase_list("conductor_groups").filter(|g| !g.is_empty()),
        description_contains: parameters.filled("description_contains").map(str::to_owned),
        node_uuid: None,
        shards: parameters.list("shard").filter(|shards| !shards.is_empty()),
    };
    let portgroup = parameters.text("portgroup");
    let scopes = [node.is_some(), portgroup.is_some(), filter.shards.is_some()];
    if scopes.into_iter().filter(|given| *given).count() > 1 {
        let message = "Filter by only one of node, portgroup and shard.";
        return Err(Refusal::new(StatusCode::FORBIDDEN, message));
    }
    if filter.conductor_groups.is_some()
        && (node.or(portgroup).is_some() || filter.address.is_some())
    {
        let message = "conductor_groups cannot be combined with node, portgroup or address.";
        return Err(Refusal::invalid(message));
    }
    if let Some(portgroup) = portgroup {
        return Err(super::no_such_portgroup(portgroup));
    }
    if let Some(node) = node {
        filter.node_uuid = Some(node::find(request, node).await?.uuid);
    }
    listing.reply(&store.ports(&filter, &listing.page(after, ALIKE)).await?, false).await
}
