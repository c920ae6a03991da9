//! Every operation of the API: its path, who may call it, what it accepts and what answers it.

use std::pin::Pin;

use axum::{http::Method, response::Response};

use crate::{
    conductors, discovery, drivers,
    error::Result,
    listing::{DETAIL, FIELDS, PAGING},
    node, port, ramdisk,
    request::Request,
    shape::Member,
};

pub struct Route {
    pub method: Method,
    /// Under `/v1/`. A segment in braces matches anything.
    pub path: &'static str,
    /// In traces and metrics.
    pub name: &'static str,
    pub access: Access,
    pub parameters: &'static [&'static [Member]],
    pub body: Body,
    pub handler: fn(Request) -> Reply,
}

type Reply = Pin<Box<dyn Future<Output = Result<Response>> + Send>>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Anyone,
    /// Needs no login, and can be turned off.
    Agent,
    User,
}

/// What the body is, and the most bytes that it may have.
#[derive(Clone, Copy)]
pub enum Body {
    Parameters(usize),
    Document(usize),
}

const MIB: usize = 1 << 20;
const PLAIN: Body = Body::Parameters(MIB);
const DOCUMENT: Body = Body::Document(MIB);
const CONFIG_DRIVE: Body = Body::Parameters(64 * MIB);
const INVENTORY: Body = Body::Document(16 * MIB);

impl Route {
    pub fn members(&self) -> impl Iterator<Item = &'static Member> + Clone + use<> {
        self.parameters.iter().copied().flatten()
    }
}

macro_rules! route {
    ($method:ident $path:literal, $access:ident, $parameters:tt, $body:ident => $handler:path) => {
        Route {
            method: Method::$method,
            path: $path,
            name: concat!(stringify!($method), " /v1/", $path),
            access: Access::$access,
            parameters: &$parameters,
            body: $body,
            handler: |request| Box::pin($handler(request)),
        }
    };
}

/// `/`, the one path outside `/v1`.
pub static ROOT: Route = route!(GET "", Anyone, [], PLAIN => discovery::root);

/// The first that matches answers.
pub static ROUTES: &[Route] = &[
    route!(GET "", Anyone, [], PLAIN => discovery::v1),
    route!(GET "nodes", User, [node::list::FILTERS, PAGING, FIELDS, DETAIL], PLAIN => node::list::brief),
    route!(GET "nodes/detail", User, [node::list::FILTERS, PAGING], PLAIN => node::list::detail),
    route!(GET "nodes/validate", User, [node::BY_PARAMETER], PLAIN => node::management::validate),
    route!(POST "nodes", User, [], DOCUMENT => node::create::create),
    route!(GET "nodes/{node}", User, [FIELDS], PLAIN => node::show),
    route!(PATCH "nodes/{node}", User, [node::update::OPTIONS], DOCUMENT => node::update::patch),
    route!(DELETE "nodes/{node}", User, [], PLAIN => node::delete),
    route!(GET "nodes/{node}/states", User, [], PLAIN => node::states),
    route!(PUT "nodes/{node}/states/power", User, [node::power::ACTION], PLAIN => node::power::change),
    route!(PUT "nodes/{node}/states/provision", User, [node::provision::ACTION], CONFIG_DRIVE => node::provision::change),
    route!(PUT "nodes/{node}/maintenance", User, [node::update::REASON], PLAIN => node::update::maintenance),
    route!(DELETE "nodes/{node}/maintenance", User, [], PLAIN => node::update::maintenance),
    route!(GET "nodes/{node}/validate", User, [], PLAIN => node::management::validate),
    route!(GET "nodes/{node}/management/boot_device", User, [], PLAIN => node::management::boot_device),
    route!(PUT "nodes/{node}/management/boot_device", User, [node::management::BOOT_DEVICE], PLAIN => node::management::set_boot_device),
    route!(GET "nodes/{node}/management/boot_device/supported", User, [], PLAIN => node::management::supported_boot_devices),
    route!(GET "nodes/{node}/history", User, [PAGING, DETAIL], PLAIN => node::history::list),
    route!(GET "nodes/{node}/history/{event}", User, [], PLAIN => node::history::show),
    route!(GET "nodes/{node}/inventory", User, [], PLAIN => node::inventory),
    route!(GET "nodes/{node}/ports", User, [port::list::FILTERS, node::BY_PARAMETER, PAGING, FIELDS, DETAIL], PLAIN => port::list::brief),
    route!(GET "nodes/{node}/ports/detail", User, [port::list::FILTERS, node::BY_PARAMETER, PAGING], PLAIN => port::list::detail),
    route!(GET "ports", User, [port::list::FILTERS, node::BY_PARAMETER, PAGING, FIELDS, DETAIL], PLAIN => port::list::brief),
    route!(GET "ports/detail", User, [port::list::FILTERS, node::BY_PARAMETER, PAGING], PLAIN => port::list::detail),
    route!(POST "ports", User, [], DOCUMENT => port::write::create),
    route!(GET "ports/{port}", User, [FIELDS], PLAIN => port::show),
    route!(PATCH "ports/{port}", User, [], DOCUMENT => port::write::patch),
    route!(DELETE "ports/{port}", User, [], PLAIN => port::write::delete),
    route!(GET "drivers", User, [drivers::FILTERS, FIELDS, DETAIL], PLAIN => drivers::list),
    route!(GET "drivers/{driver}", User, [FIELDS], PLAIN => drivers::show),
    route!(GET "drivers/{driver}/properties", User, [], PLAIN => drivers::properties),
    route!(GET "conductors", User, [PAGING, FIELDS, DETAIL], PLAIN => conductors::list),
    route!(GET "conductors/{hostname}", User, [FIELDS], PLAIN => conductors::show),
    route!(GET "lookup", Agent, [ramdisk::LOOKUP], PLAIN => ramdisk::lookup),
    route!(POST "heartbeat/{node}", Agent, [ramdisk::HEARTBEAT], PLAIN => ramdisk::heartbeat),
    route!(POST "continue_inspection", Agent, [ramdisk::INSPECTED], INVENTORY => ramdisk::continue_inspection),
];

/// Requests that are no operation, and that Ironic answers with 400 rather than 404 or 405.
pub const MISDIRECTED: &[(&[Method], &str)] = &[
    (&[Method::PATCH, Method::DELETE], "nodes"),
    (&[Method::PATCH, Method::DELETE], "ports"),
    (&[Method::POST], "nodes/{node}"),
    (&[Method::POST], "ports/{port}"),
    (&[Method::POST], "nodes/{node}/ports"),
    (&[Method::GET, Method::PATCH, Method::DELETE], "nodes/{node}/ports/{port}"),
];

/// If `path` fits `pattern`, the segment that stands for its first placeholder, or nothing.
pub fn fit<'a>(pattern: &str, path: &'a str) -> Option<&'a str> {
    let mut segments = path.split('/');
    let mut subject = None;
    for expected in pattern.split('/') {
        let segment = segments.next()?;
        if expected.starts_with('{') && !segment.is_empty() {
            subject = subject.or(Some(segment));
        } else if expected != segment {
            return None;
        }
    }
    segments.next().is_none().then(|| subject.unwrap_or_default())
}
