//! Starting a runtime with the diagnostics that its builder and the environment ask for.

use std::io;
use std::sync::Arc;

use filch_scheduler::timeline::TimelineSettings;
use filch_scheduler::{Config, Runtime, env};

use crate::{stack, stall, timeline};

/// Starts a runtime from `config` and the `FILCH_` variables for diagnostics. `stall_stacks` is the builder's
/// setting of that name.
pub fn start_runtime(mut config: Config, stall_stacks: bool) -> io::Result<Arc<Runtime>> {
    let signal = dump_signal()?;
    if env::switch("FILCH_STALL_STACKS")? == Some(true) || stall_stacks {
        let asker = if stall_stacks {
            "stall_stacks"
        } else {
            "FILCH_STALL_STACKS"
        };
        let missing = || {
            invalid(format!(
                "{asker} needs the cargo feature `stacks`, which `full` includes"
            ))
        };
        config.stall_stacks = Some(stack::OF_THREADS.ok_or_else(missing)?);
    }
    config.stall_hooks.extend(stall::hook_from_env()?);
    let is_traced = timeline::trace_if_asked(&mut config)?;

    let listens = env::switch("FILCH_ATTACH")? == Some(true);
    if listens && cfg!(not(unix)) {
        return Err(invalid(
            "FILCH_ATTACH must be unset on this system, which is no Unix".to_owned(),
        ));
    }
    if listens {
        (config.timeline).get_or_insert(TimelineSettings {
            bytes: 0,
            save: None,
        });
    }

    let runtime = Runtime::start(config)?;
    if let Some(timeline) = runtime.timeline().filter(|_| is_traced) {
        timeline::save_at_exit(timeline);
    }
    #[cfg(unix)]
    {
        let answers = signal.map_or(Ok(()), |signal| crate::signal::dump_on(signal, &runtime));
        answers
            .and_then(|()| listens.then(|| crate::attach::offer(&runtime)).transpose())
            .inspect_err(|_| runtime.shut_down(None))?;
    }
    // Elsewhere, `dump_signal` has refused any.
    #[cfg(not(unix))]
    let _ = signal;
    Ok(runtime)
}

/// The number of the signal that `FILCH_DUMP_SIGNAL` names, if it is set.
fn dump_signal() -> io::Result<Option<i32>> {
    #[cfg(unix)]
    let signals = crate::signal::DUMP_SIGNALS;
    #[cfg(not(unix))]
    let signals = [("", 0); 0];
    let value = std::env::var_os("FILCH_DUMP_SIGNAL").unwrap_or_default();
    let name = value.to_string_lossy().trim().to_uppercase();
    let is_it = |(known, number): &&(&str, i32)| {
        *known == name.strip_prefix("SIG").unwrap_or(&name) || name.parse() == Ok(*number)
    };
    let signal = signals.iter().find(is_it).map(|(_, number)| *number);
    if signal.is_some() || name.is_empty() {
        return Ok(signal);
    }
    let allowed = match cfg!(unix) {
        true => format!("one of {}", signals.map(|(name, _)| name).join(", ")),
        false => "unset on this system".to_owned(),
    };
    Err(invalid(format!(
        "FILCH_DUMP_SIGNAL must be {allowed}, but is {value:?}"
    )))
}

fn invalid(message: String) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, message)
}
