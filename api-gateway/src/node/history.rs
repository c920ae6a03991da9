//! `/v1/nodes/{node}/history`: the node's failures, and the times that its work was resumed.

use axum::{
    Json,
    response::{IntoResponse, Response},
};
use ferric_model::Node;
use ferric_store::{Happening, NodeEvent};
use serde_json::{Value, json};
use uuid::Uuid;

use crate::{
    error::{Refusal, Result, quoted},
    ident,
    listing::{Listing, uuid_marker},
    microversions::{Gate, Resource},
    request::Request,
    view::time_text,
};

const BRIEF: [&str; 5] = ["uuid", "created_at", "severity", "event", "links"];

/// The most characters of an event's text in a brief list.
const BRIEF_LENGTH: usize = 255;

struct Entry {
    uuid: Uuid,
    shown: Value,
}

fn entry(request: &Request, node: &Node, event: NodeEvent, detailed: bool) -> Option<Entry> {
    let (severity, mut text, during) = match event.happening {
        Happening::Failed { error, during } => ("ERROR", error, during),
        Happening::Resumed { during } => (
            "INFO",
            format!("The operation was resumed by conductor {}.", during.conductor),
            during,
        ),
        _ => return None,
    };
    if !detailed && text.chars().count() > BRIEF_LENGTH {
        text = text.chars().take(BRIEF_LENGTH - 4).chain("...".chars()).collect();
    }
    // Events have numbers. This is as unique, and the same on every gateway.
    let uuid = Uuid::from_u128(node.uuid.as_u128() ^ (u128::from(event.id.unsigned_abs()) + 1));
    let href = format!("{}/v1/nodes/{}/history/{uuid}", request.base, node.uuid);
    let mut shown = json!({
        "uuid": uuid,
        "created_at": time_text(event.at),
        "severity": severity,
        "event_type": during.operation,
        "event": text,
        "conductor": during.conductor,
        "user": null,
        "project": null,
        "state": during.state,
        "target_provision_state": during.target,
        "duration_seconds": during.since.map(|since| (event.at - since).num_seconds()),
        "links": [{"href": href, "rel": "self"}],
    });
    shown.as_object_mut()?.retain(|name, _| {
        (detailed || BRIEF.contains(&name.as_str()))
            && request.version.shows(Gate::Field(Resource::History, name))
    });
    Some(Entry { uuid, shown })
}

async fn entries(request: &Request, detailed: bool) -> Result<Vec<Entry>> {
    let node = super::subject(request).await?;
    let events = request.gateway.store.events(node.uuid).await?.into_iter();
    // Events outlive a node, and its UUID may be used again.
    let own = events.filter(|event| event.at >= node.created_at);
    Ok(own.filter_map(|event| entry(request, &node, event, detailed)).collect())
}

fn position(entries: &[Entry], uuid: Option<Uuid>) -> Result<usize> {
    let missing = || Refusal::not_found("The node's history has no such event.");
    entries.iter().position(|entry| Some(entry.uuid) == uuid).ok_or_else(missing)
}

pub async fn list(request: Request) -> Result<Response> {
    let (marker, listing) = (uuid_marker(&request)?, Listing::paged(&request)?);
    let mut entries = entries(&request, request.parameters.is_true("detail")).await?;
    if !["id", "created_at"].contains(&listing.sort_key) {
        return Err(Refusal::invalid(format!("{} is not a sort_key.", quoted(listing.sort_key))));
    }
    if listing.descending {
        entries.reverse();
    }
    if marker.is_some() {
        entries.drain(..=position(&entries, marker)?);
    }
    entries.truncate(listing.limit);
    let last = entries.last().filter(|_| entries.len() == listing.limit).map(|last| last.uuid);
    let mut page =
        json!({"history": entries.into_iter().map(|entry| entry.shown).collect::<Value>()});
    if let Some(last) = last {
        page["next"] = listing.link_after(last.to_string()).into();
    }
    Ok(Json(page).into_response())
}

pub async fn show(request: Request) -> Result<Response> {
    let mut entries = entries(&request, true).await?;
    let index = position(&entries, ident::uuid(&request.last_segment))?;
    Ok(Json(entries.swap_remove(index).shown).into_response())
}
