//! A request that has been authenticated, routed and checked against its route.

use std::sync::Arc;

use axum::{
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use ferric_proto::conductor::Caller;
use jsonrpsee::core::ClientError;
use serde_json::Value;

use crate::{
    Gateway,
    error::Result,
    microversions::{Gate, Resource},
    routes::Route,
    values::Values,
    version::Version,
};

pub struct Request {
    pub gateway: Arc<Gateway>,
    pub route: &'static Route,
    pub id: String,
    pub version: Version,
    /// What links start with.
    pub base: String,
    /// The segment that stood for the route's placeholder, or nothing if it has none.
    pub subject: String,
    /// For a route with a second placeholder.
    pub last_segment: String,
    /// Whether `.json` was dropped from the end of `subject`.
    pub suffix_dropped: bool,
    /// From the query, and from the body unless the route takes that whole.
    pub parameters: Values,
    /// The body of a route that takes it whole.
    pub body: Value,
}

impl Request {
    /// Refuses those of the named parameters that are given and are newer than the request.
    pub fn admit(&self, resource: Resource, names: &[&str]) -> Result<()> {
        (names.iter().filter(|name| self.parameters.has(name)))
            .try_for_each(|name| self.version.require(Gate::Parameter(resource, name)))
    }

    pub fn caller(&self) -> Caller {
        Caller { request_id: self.id.clone() }
    }

    /// A reply whose `Location` is `/v1/PATH`.
    pub fn locating(&self, status: StatusCode, path: &str, body: impl IntoResponse) -> Response {
        (status, [(header::LOCATION, format!("{}/v1/{path}", self.base))], body).into_response()
    }
}

/// Waits for a conductor's answer.
pub async fn answered<T>(
    call: impl Future<Output = Result<T, ClientError>>,
) -> ferric_model::Result<T> {
    call.await.map_err(ferric_proto::from_rpc)
}
