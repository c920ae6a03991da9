//! The `Range` header (RFC 9110, section 14).

use std::ops::Range;

#[derive(Debug, PartialEq, Eq)]
pub enum Wanted {
    Whole,
    Part(Range<u64>),
    Unsatisfiable,
}

/// A header that is malformed, or asks for several ranges, is ignored, as the RFC allows.
pub fn select(header: &str, size: u64) -> Wanted {
    match bounds(header, size) {
        None => Wanted::Whole,
        Some(range) if range.is_empty() => Wanted::Unsatisfiable,
        Some(range) => Wanted::Part(range),
    }
}

fn bounds(header: &str, size: u64) -> Option<Range<u64>> {
    let (_, range) =
        header.split_once('=').filter(|(unit, _)| unit.eq_ignore_ascii_case("bytes"))?;
    match range.trim().split_once('-')? {
        ("", suffix) => Some(size.saturating_sub(number(suffix)?)..size),
        (first, "") => Some(number(first)?..size),
        (first, last) => {
            let (first, last) = (number(first)?, number(last)?);
            (first <= last).then(|| first..last.saturating_add(1).min(size))
        }
    }
}

/// One too large to hold lies beyond the end of any file.
fn number(text: &str) -> Option<u64> {
    let is_number = !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    is_number.then(|| text.parse().unwrap_or(u64::MAX))
}
