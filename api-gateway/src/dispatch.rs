//! The way of every request: login, version, route, body, parameters, handler.

use std::{mem, sync::Arc};

use axum::{
    extract::State,
    http::{HeaderMap, HeaderValue, Method, StatusCode, header, request::Parts},
    response::{IntoResponse, Response},
};
use ferric_mesh::telemetry;
use ferric_model::Object;
use serde_json::Value;

use uuid::Uuid;

use crate::{
    Gateway, body,
    error::{Refusal, Result, Stage},
    microversions::{Feature, Gate},
    request::Request,
    routes::{Access, Body, MISDIRECTED, ROOT, ROUTES, Route, fit},
    values::Values,
    version::{self, Version},
};

pub async fn answer(
    State(gateway): State<Arc<Gateway>>,
    request: axum::extract::Request,
) -> Response {
    let (head, body) = request.into_parts();
    if head.method == Method::OPTIONS {
        return StatusCode::OK.into_response();
    }
    let id = format!("req-{}", Uuid::new_v4());
    telemetry::set_request_id(&id);
    let version = Version::requested(&head.headers);
    let used = version.as_ref().ok().copied();
    let target = Target::new(&head, used);

    let outcome = run(gateway, &head, body, &target, version, id.clone()).await;
    let stage = outcome.as_ref().map_or_else(|refusal| refusal.stage, |_| Stage::Operation);
    // The query and the body can hold secrets, so only the path is logged.
    let (method, path) = (&head.method, head.uri.path());

    if let Err(Refusal { status, message, .. }) = &outcome
        && status.is_server_error()
    {
        tracing::warn!("{method} {path} failed: {message}");
    }
    let mut response = outcome.into_response();
    tracing::debug!("{method} {path} {}", response.status().as_u16());

    let allowed = (response.status() == StatusCode::METHOD_NOT_ALLOWED).then(|| target.methods());
    let headers = response.headers_mut();
    if stage == Stage::Operation || stage == Stage::Routing && used.is_none() {
        Version::announce(used, headers);
    }
    let texts = [("x-openstack-request-id", &id), ("openstack-request-id", &id)];
    for (name, text) in texts.into_iter().chain(allowed.iter().map(|text| ("allow", text))) {
        if let Ok(value) = HeaderValue::from_str(text) {
            headers.insert(name, value);
        }
    }
    response
}

async fn run(
    gateway: Arc<Gateway>,
    head: &Parts,
    body: axum::body::Body,
    target: &Target,
    version: Result<Version>,
    id: String,
) -> Result<Response> {
    if let Some(auth) = &gateway.auth
        && !target.is_public()
    {
        auth.check(&head.headers).await.map_err(|refusal| refusal.at(Stage::Login))?;
    }
    let version = version?;
    let (route, subject) = target.route(&head.method)?;
    telemetry::name_route(route.name);
    version.require(Gate::Route(route.path)).map_err(|refusal| refusal.at(Stage::Routing))?;
    if !accepts_json(&head.headers) {
        let message = "Replies are application/json, which the Accept header rules out.";
        return Err(Refusal::new(StatusCode::NOT_ACCEPTABLE, message).at(Stage::Routing));
    }
    // Agents' routes have exceptions, and check for themselves.
    if route.access != Access::Agent {
        version.require(Gate::Collection(route.path.split('/').next().unwrap_or_default()))?;
    }
    let (parameters, body) = input(route, head, body).await?;
    let request = Request {
        base: base(&gateway, &head.headers),
        gateway,
        route,
        id,
        version,
        subject: subject.to_owned(),
        last_segment: target
            .path
            .as_deref()
            .and_then(|path| path.rsplit('/').next())
            .unwrap_or_default()
            .to_owned(),
        suffix_dropped: target.suffix_dropped && route.path.ends_with('}'),
        parameters,
        body,
    };
    (route.handler)(request).await
}

/// A request's path, without the parts that clients may add or leave out.
struct Target {
    /// `None` for `/`.
    path: Option<String>,
    /// Whether the path began with `/v1`, as all but bookmarks do.
    versioned: bool,
    suffix_dropped: bool,
}

impl Target {
    fn new(head: &Parts, version: Option<Version>) -> Self {
        let decoded = percent_encoding::percent_decode_str(head.uri.path()).decode_utf8_lossy();
        let whole = decoded.trim_matches('/');
        let drops_suffix = head.headers.contains_key(version::HEADER)
            && version.is_some_and(|version| !version.has(Feature::LiteralJsonSuffix));
        let bare = whole.strip_suffix(".json").filter(|_| drops_suffix);
        let path = bare.unwrap_or(whole);
        let within = if path == "v1" { Some("") } else { path.strip_prefix("v1/") };
        Self {
            path: (!path.is_empty()).then(|| within.unwrap_or(path).to_owned()),
            versioned: within.is_some(),
            suffix_dropped: bare.is_some(),
        }
    }

    /// The routes with this path, whatever their method, each with its subject.
    fn candidates(&self) -> impl Iterator<Item = (&'static Route, &str)> {
        let (routes, path) = match &self.path {
            Some(path) => (ROUTES, path.as_str()),
            None => (std::slice::from_ref(&ROOT), ""),
        };
        routes.iter().filter_map(move |route| Some((route, fit(route.path, path)?)))
    }

    fn is_public(&self) -> bool {
        let plain = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
        let mut candidates = self.candidates().peekable();
        (self.versioned || self.path.is_none())
            && candidates.peek().is_some()
            && candidates
                .all(|(route, subject)| route.access != Access::User && subject.bytes().all(plain))
    }

    fn route(&self, method: &Method) -> Result<(&'static Route, &str)> {
        let path = self.path.as_deref().unwrap_or_default();
        // Version discovery is the one place that answers HEAD.
        let method = if method == Method::HEAD && path.is_empty() { &Method::GET } else { method };
        if let Some(found) = self.candidates().find(|(route, _)| route.method == method) {
            return Ok(found);
        }
        let refusal = if MISDIRECTED
            .iter()
            .any(|(methods, pattern)| methods.contains(method) && fit(pattern, path).is_some())
        {
            return Err(Refusal::invalid(format!("{method} does not apply to this path.")));
        } else if self.candidates().next().is_some() {
            let message = format!("This path takes only {}.", self.methods());
            Refusal::new(StatusCode::METHOD_NOT_ALLOWED, message)
        } else {
            Refusal::not_found("This service has no operation at this path.")
        };
        Err(refusal.at(Stage::Routing))
    }

    fn methods(&self) -> String {
        let mut methods: Vec<_> =
            self.candidates().map(|(route, _)| route.method.as_str()).collect();
        methods.sort_unstable();
        methods.dedup();
        methods.join(", ")
    }
}

/// The media types in a header, without their parameters.
fn media_types(headers: &HeaderMap, name: header::HeaderName) -> impl Iterator<Item = String> {
    let entries = headers.get_all(name).into_iter().filter_map(|value| value.to_str().ok());
    (entries.flat_map(|entries| entries.split(',')))
        .filter_map(|entry| Some(entry.split(';').next()?.trim().to_ascii_lowercase()))
        .filter(|media_type| !media_type.is_empty())
}

fn accepts_json(headers: &HeaderMap) -> bool {
    let mut accepted = media_types(headers, header::ACCEPT).peekable();
    accepted.peek().is_none()
        || accepted.any(|range| matches!(&*range, "application/json" | "application/*" | "*/*"))
}

fn base(gateway: &Gateway, headers: &HeaderMap) -> String {
    let api = &gateway.config.api;
    if let Some(endpoint) = &api.public_endpoint {
        return endpoint.as_str().trim_end_matches('/').to_owned();
    }
    match headers.get(header::HOST).and_then(|host| host.to_str().ok()) {
        Some(host) => format!("{}://{host}", api.scheme()),
        None => gateway.config.own_api_url(),
    }
}

/// The checked parameters, and the body if the route takes it whole.
async fn input(route: &Route, head: &Parts, body: axum::body::Body) -> Result<(Values, Value)> {
    let mut parameters = Object::new();
    for (name, value) in url::form_urlencoded::parse(head.uri.query().unwrap_or("").as_bytes()) {
        add(&mut parameters, name.into_owned(), value.into());
    }
    let mut document = Value::Object(Object::new());

    let (Body::Parameters(limit) | Body::Document(limit)) = route.body;
    let bytes = body::read(body, limit).await?;
    if !bytes.is_empty() && route.method != Method::GET {
        let form = media_types(&head.headers, header::CONTENT_TYPE)
            .any(|media_type| media_type == "application/x-www-form-urlencoded");
        if form {
            return Err(Refusal::invalid("Send JSON, with Content-Type: application/json."));
        }
        match (route.body, body::json(bytes).await?) {
            (Body::Document(_), value) => document = value,
            (Body::Parameters(_), Value::Null) => {}
            (Body::Parameters(_), Value::Object(members)) => {
                members.into_iter().for_each(|(name, value)| add(&mut parameters, name, value));
            }
            (Body::Parameters(_), _) => {
                return Err(Refusal::invalid("The body must be an object."));
            }
        }
    }
    Ok((Values::checked("request", route.members(), parameters.into())?, document))
}

/// A parameter given twice becomes an array, which only a list accepts.
fn add(parameters: &mut Object, name: String, value: Value) {
    match parameters.get_mut(&name) {
        Some(Value::Array(earlier)) => earlier.push(value),
        Some(earlier) => *earlier = vec![mem::take(earlier), value].into(),
        None => drop(parameters.insert(name, value)),
    }
}
