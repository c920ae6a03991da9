//! `/v1/conductors`.

use std::cmp::Ordering;

use axum::response::Response;
use ferric_model::Conductor;

use crate::{
    error::{Refusal, Result, quoted},
    listing::{Listing, named_fields},
    microversions::Resource,
    request::Request,
    view::{self, Cell, Field, Shown, field},
};

impl Shown for Conductor {
    const RESOURCE: Resource = Resource::Conductor;
    const COLLECTION: &'static str = "conductors";
    const BRIEF: &'static [&'static str] = &["hostname", "conductor_group", "alive"];
    const FIELDS: &'static [Field<Self>] = &[
        field("created_at", |c, _| c.created_at.into()),
        field("updated_at", |c, _| c.updated_at.into()),
        field("hostname", |c, _| Cell::Text(&c.hostname)),
        field("conductor_group", |c, _| Cell::Text(&c.conductor_group)),
        field("drivers", |c, _| Cell::Texts(c.hardware_types.keys().map(|name| &**name).collect())),
        field("links", |_, _| Cell::Links("")),
        field("alive", |c, _| c.alive.into()),
    ];

    fn key(&self) -> String {
        self.hostname.clone()
    }
}

fn position(conductors: &[Conductor], hostname: &str) -> Result<usize> {
    let missing = || Refusal::not_found(format!("No conductor is named {}.", quoted(hostname)));
    conductors.iter().position(|conductor| conductor.hostname == hostname).ok_or_else(missing)
}

pub async fn list(request: Request) -> Result<Response> {
    let listing = Listing::new::<Conductor>(&request, named_fields::<Conductor>(&request)?, false)?;
    let order: fn(&Conductor, &Conductor) -> Ordering = match listing.sort_key {
        "id" | "created_at" | "version" => |_, _| Ordering::Equal,
        "hostname" => |a, b| a.hostname.cmp(&b.hostname),
        "conductor_group" => |a, b| a.conductor_group.cmp(&b.conductor_group),
        "updated_at" => |a, b| a.updated_at.cmp(&b.updated_at),
        "online" => |a, b| a.alive.cmp(&b.alive),
        key => return Err(Refusal::invalid(format!("{} is not a sort_key.", quoted(key)))),
    };
    let mut conductors = request.gateway.store.conductors().await?;
    conductors.sort_by(|a, b| order(a, b).then(a.created_at.cmp(&b.created_at)));
    if listing.descending {
        conductors.reverse();
    }
    match request.parameters.text("marker") {
        Some("") => return Err(Refusal::invalid("marker must be a host name.")),
        Some(marker) => drop(conductors.drain(..=position(&conductors, marker)?)),
        None => {}
    }
    conductors.truncate(listing.limit);
    listing.reply(&conductors, false).await
}

pub async fn show(request: Request) -> Result<Response> {
    let conductors = request.gateway.store.conductors().await?;
    view::show(&request, &conductors[position(&conductors, &request.subject)?]).await
}
