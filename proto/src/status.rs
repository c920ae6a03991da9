//! How an [`Error`] travels over JSON-RPC and gRPC.

use ferric_model::{Error, ErrorClass};
use jsonrpsee::{core::ClientError, types::ErrorObjectOwned};
use serde::{Deserialize, Serialize};
use tonic::{Code, Status};

#[derive(Serialize, Deserialize)]
struct Data {
    class: ErrorClass,
}

pub fn to_rpc(error: Error) -> ErrorObjectOwned {
    let code = error.class.http_status().into();
    ErrorObjectOwned::owned(code, error.message, Some(Data { class: error.class }))
}

pub fn from_rpc(error: ClientError) -> Error {
    let ClientError::Call(reply) = error else {
        return ErrorClass::Unavailable.error(format!("The conductor did not answer: {error}"));
    };
    let data = reply.data().and_then(|data| serde_json::from_str::<Data>(data.get()).ok());
    data.map_or(ErrorClass::Internal, |data| data.class).error(reply.message())
}

/// A class or code that is not listed travels as an internal error.
const CODES: &[(ErrorClass, Code)] = &[
    (ErrorClass::Invalid, Code::InvalidArgument),
    (ErrorClass::Unsupported, Code::Unimplemented),
    (ErrorClass::NotFound, Code::NotFound),
    (ErrorClass::Hardware, Code::FailedPrecondition),
    (ErrorClass::Unavailable, Code::Unavailable),
];

pub fn to_status(error: Error) -> Status {
    let code = CODES.iter().find(|(class, _)| *class == error.class);
    Status::new(code.map_or(Code::Internal, |(_, code)| *code), error.message)
}

pub fn from_status(status: Status) -> Error {
    let class = CODES.iter().find(|(_, code)| *code == status.code());
    class.map_or(ErrorClass::Internal, |(class, _)| *class).error(status.message())
}
