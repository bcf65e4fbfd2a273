//! Switching stacks, the timeline and the dump signal on from the environment.

use std::io;
use std::path::PathBuf;

use filch_scheduler::{Config, Runtime, TimelineSettings};

use crate::env;

/// The size of a timeline that only `FILCH_TRACE` asks for: about 800,000 events.
pub(crate) const TRACE_BYTES: usize = 32 << 20;

pub(super) fn configure(config: &mut Config) -> io::Result<()> {
    config.stall_stacks |= env::switch("FILCH_STALL_STACKS")?.unwrap_or(false);
    if let Some(path) = trace_path() {
        let bytes = (config.timeline.as_ref()).map_or(TRACE_BYTES, |asked| asked.bytes);
        // Starting the runtime fails if the file cannot be made.
        config.timeline = Some(TimelineSettings {
            bytes,
            path: Some(path),
        });
    }
    Ok(())
}

/// `FILCH_TRACE`, unless it is unset or blank.
pub(crate) fn trace_path() -> Option<PathBuf> {
    let value = std::env::var_os("FILCH_TRACE")?;
    let path = (value.to_str()).map_or(value.as_os_str(), |text| text.trim().as_ref());
    (!path.is_empty()).then(|| path.into())
}

/// Reads `FILCH_DUMP_SIGNAL`, and returns what has a runtime answer it.
pub(super) fn dump_signal() -> io::Result<impl FnOnce(&std::sync::Arc<Runtime>) -> io::Result<()>> {
    let value = std::env::var_os("FILCH_DUMP_SIGNAL").unwrap_or_default();
    let name = value.to_string_lossy().trim().to_uppercase();
    let signals = cfg_select! {
        unix => filch_scheduler::DUMP_SIGNALS,
        _ => [("", 0); 0],
    };
    let is_it = |(known, number): &&(&str, i32)| {
        *known == name.strip_prefix("SIG").unwrap_or(&name) || name.parse() == Ok(*number)
    };
    let signal = signals.iter().find(is_it).map(|(_, number)| *number);
    if signal.is_none() && !name.is_empty() {
        let allowed = match cfg!(unix) {
            true => format!(
                "one of {}",
                Vec::from_iter(signals.map(|(name, _)| name)).join(", ")
            ),
            false => "unset on this system".to_owned(),
        };
        let message = format!("FILCH_DUMP_SIGNAL must be {allowed}, but is {value:?}");
        return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
    }
    Ok(move |_runtime: &std::sync::Arc<Runtime>| match signal {
        #[cfg(unix)]
        Some(signal) => _runtime.report_on_signal(signal, print_dump),
        _ => Ok(()),
    })
}

#[cfg(unix)]
fn print_dump(runtime: &Runtime) {
    use std::io::Write;
    let dump = super::Dump::with_stacks(runtime, std::time::Duration::from_secs(2));
    // Not `eprintln!`, which panics if stderr is closed.
    _ = io::stderr()
        .write_all(format!("filch: dump of runtime {}:\n{dump}\n\n", runtime.id()).as_bytes());
}
