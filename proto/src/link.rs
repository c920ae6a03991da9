//! A JSON-RPC connection to a service in the same process.

use std::fmt;

use jsonrpsee::{
    Methods,
    core::{
        ClientError,
        client::{BatchResponse, ClientT},
        params::BatchRequestBuilder,
        server::MethodsError,
        traits::ToRpcParams,
    },
};
use serde::de::DeserializeOwned;

/// Calls pass through JSON as they would on a network, so the contract is all that the two sides share.
#[derive(Clone)]
pub struct Link(Methods);

impl Link {
    pub fn in_process(methods: impl Into<Methods>) -> Self {
        Self(methods.into())
    }
}

impl ClientT for Link {
    async fn request<R, P>(&self, method: &str, params: P) -> Result<R, ClientError>
    where
        R: DeserializeOwned,
        P: ToRpcParams + Send,
    {
        let reply: Box<serde_json::value::RawValue> =
            self.0.call(method, params).await.map_err(|error| match error {
                MethodsError::JsonRpc(reply) => ClientError::Call(reply),
                other => ClientError::Custom(other.to_string()),
            })?;
        Ok(serde_json::from_str(reply.get())?)
    }

    async fn notification<P>(&self, method: &str, params: P) -> Result<(), ClientError>
    where
        P: ToRpcParams + Send,
    {
        self.request::<serde::de::IgnoredAny, P>(method, params).await.map(drop)
    }

    async fn batch_request<'a, R>(
        &self,
        _: BatchRequestBuilder<'a>,
    ) -> Result<BatchResponse<'a, R>, ClientError>
    where
        R: DeserializeOwned + fmt::Debug + 'a,
    {
        Err(ClientError::Custom("no contract uses batches".to_owned()))
    }
}
