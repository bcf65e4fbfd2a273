//! Settings from the environment.

use std::fmt::Display;
use std::io;
use std::ops::RangeInclusive;
use std::str::FromStr;

/// The number in the variable `name`, or `None` if it is unset or blank.
pub fn number<T: FromStr + PartialOrd + Display>(
    name: &str,
    allowed: RangeInclusive<T>,
) -> io::Result<Option<T>> {
    let value = std::env::var_os(name).unwrap_or_default();
    let value = value.to_string_lossy();
    if value.trim().is_empty() {
        return Ok(None);
    }
    match value.trim().parse() {
        Ok(number) if allowed.contains(&number) => Ok(Some(number)),
        _ => Err(io::Error::new(
            io::ErrorKind::InvalidInput,
            format!(
                "{name} must be a whole number from {} to {}, but is {value:?}",
                allowed.start(),
                allowed.end()
            ),
        )),
    }
}

/// Whether the variable `name` says on or off, or `None` if it is unset or blank.
pub fn switch(name: &str) -> io::Result<Option<bool>> {
    let value = std::env::var_os(name).unwrap_or_default();
    match value.to_string_lossy().trim().to_lowercase().as_str() {
        "" => Ok(None),
        "1" | "true" | "on" | "yes" => Ok(Some(true)),
        "0" | "false" | "off" | "no" => Ok(Some(false)),
        _ => Err(io::Error::new(
            io::ErrorKind::InvalidInput,
            format!("{name} must be 0 or 1, but is {value:?}"),
        )),
    }
}
