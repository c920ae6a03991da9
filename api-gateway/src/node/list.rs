//! Lists of nodes.

use axum::response::Response;
use ferric_model::{Fault, Node, ProvisionState};
use ferric_store::{NodeFilter, Page};

use super::{fields::conductor, settings::no_such_chassis};
use crate::{
    error::{Refusal, Result, quoted},
    ident,
    listing::{Listing, named_fields, uuid_marker},
    microversions::Resource,
    request::Request,
    shape::{Member, Shape, TEXT, optional},
};

pub const FILTERS: &[Member] = &[
    optional("associated", Shape::Flag),
    optional("chassis_uuid", Shape::Uuid),
    optional("conductor", TEXT),
    optional("conductor_group", TEXT),
    optional("description_contains", TEXT),
    optional("driver", TEXT),
    optional("fault", TEXT),
    optional("include_children", Shape::Flag),
    optional("instance_name", TEXT),
    optional("instance_uuid", Shape::Uuid),
    optional("lessee", TEXT),
    optional("maintenance", Shape::Flag),
    optional("owner", TEXT),
    optional("parent_node", TEXT),
    optional("project", TEXT),
    optional("provision_state", TEXT),
    optional("resource_class", TEXT),
    optional("retired", Shape::Flag),
    optional("shard", Shape::List),
    optional("sharded", Shape::Flag),
];

const ALIKE: &[&str] = &["allocation_id", "chassis_id", "console_enabled", "health", "version"];

pub async fn brief(request: Request) -> Result<Response> {
    list(&request, false).await
}

pub async fn detail(request: Request) -> Result<Response> {
    list(&request, true).await
}

async fn list(request: &Request, detailed: bool) -> Result<Response> {
    let (store, parameters) = (&request.gateway.store, &request.parameters);
    let marker = uuid_marker(request)?;
    let named = named_fields::<Node>(request)?;
    let filter = filter(request)?;
    if !detailed {
        request.admit(Resource::Node, &["include_children", "parent_node"])?;
    }
    let listing = Listing::new::<Node>(request, named, detailed)?;
    let after = match marker {
        Some(marker) => Some(store.node(&marker.into()).await?.id.0),
        None => None,
    };
    if let Some(chassis) = parameters.uuid("chassis_uuid") {
        return Err(no_such_chassis(chassis));
    }
    let page = listing.page(after, ALIKE);
    let nodes = match parameters.filled("conductor") {
        // A parent is given by UUID, and anything else matches no node.
        _ if parameters.has("parent_node") && filter.parent_node.is_none() => Vec::new(),
        Some(hostname) => of_conductor(request, hostname, &filter, page, listing.limit).await?,
        None => store.nodes(&filter, &page).await?,
    };
    listing.reply(&nodes, filter.instance_uuid.is_some()).await
}

fn parsed<T: std::str::FromStr>(request: &Request, name: &str) -> Result<Option<T>> {
    request.admit(Resource::Node, &[name])?;
    let parse = |text: &str| {
        text.parse().map_err(|_| Refusal::invalid(format!("No {name} is named {}.", quoted(text))))
    };
    request.parameters.text(name).map(parse).transpose()
}

fn filter(request: &Request) -> Result<NodeFilter> {
    let parameters = &request.parameters;
    let state = parsed::<ProvisionState>(request, "provision_state")?;
    request.admit(Resource::Node, &["driver", "resource_class"])?;
    let fault = parsed::<Fault>(request, "fault")?;
    request.admit(
        Resource::Node,
        &["conductor_group", "conductor", "owner", "lessee", "shard", "sharded", "instance_name"],
    )?;
    let children = parameters.is_true("include_children") || parameters.has("parent_node");
    Ok(NodeFilter {
        associated: parameters.flag("associated"),
        conductor_group: parameters.text("conductor_group").map(str::to_lowercase),
        description_contains: parameters.string("description_contains"),
        driver: parameters.string("driver"),
        fault,
        has_parent: (!children).then_some(false),
        instance_name: parameters.string("instance_name"),
        instance_uuid: parameters.uuid("instance_uuid"),
        lessee: parameters.string("lessee"),
        maintenance: parameters.flag("maintenance"),
        owner: parameters.string("owner"),
        parent_node: parameters.text("parent_node").and_then(ident::uuid),
        project: parameters.string("project"),
        provision_states: state.map(|state| vec![state]),
        resource_class: parameters.string("resource_class"),
        retired: parameters.flag("retired"),
        sharded: parameters.flag("sharded"),
        shards: parameters.list("shard"),
    })
}

/// The database does not know who looks after a node, so this reads on until the page is full.
async fn of_conductor(
    request: &Request,
    hostname: &str,
    filter: &NodeFilter,
    mut page: Page,
    limit: usize,
) -> Result<Vec<Node>> {
    const BATCH: u32 = 1000;
    let conductors = request.gateway.conductors.recent().await?;
    let mut found = Vec::new();
    let mut more = conductors.iter().any(|conductor| conductor.hostname == hostname);
    page.limit = Some(BATCH);
    while more && found.len() < limit {
        let batch = request.gateway.store.nodes(filter, &page).await?;
        more = batch.len() == BATCH as usize;
        page.after = batch.last().map(|node| node.id.0);
        found.extend(batch.into_iter().filter(|n| conductor(n, &conductors) == Some(hostname)));
    }
    found.truncate(limit);
    Ok(found)
}
