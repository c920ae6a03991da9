//! Conversions between the model's types and the plain ones that both dialects store.

use std::{fmt::Display, str::FromStr};

use chrono::NaiveDateTime;
use ferric_model::{Error, Result, Timestamp};
use serde::{Serialize, de::DeserializeOwned};

pub fn to_json(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(Error::internal)
}

pub fn from_json<T: DeserializeOwned>(text: &str) -> Result<T> {
    serde_json::from_str(text).map_err(damaged)
}

pub fn to_text(value: Option<impl ToString>) -> Option<String> {
    value.map(|value| value.to_string())
}

pub fn parsed<T: FromStr<Err: Display>>(text: &str) -> Result<T> {
    text.parse().map_err(damaged)
}

pub fn from_text<T: FromStr<Err: Display>>(text: Option<String>) -> Result<Option<T>> {
    text.as_deref().map(parsed).transpose()
}

pub fn to_time(time: Option<Timestamp>) -> Option<NaiveDateTime> {
    time.map(|time| time.naive_utc())
}

pub fn from_time(time: Option<NaiveDateTime>) -> Option<Timestamp> {
    time.map(|time| time.and_utc())
}

/// Converts each row of a query's result.
pub fn each<R, T: TryFrom<R, Error = Error>>(rows: Vec<R>) -> Result<Vec<T>> {
    rows.into_iter().map(T::try_from).collect()
}

fn damaged(cause: impl Display) -> Error {
    Error::internal(format!("A stored value is not readable: {cause}"))
}
