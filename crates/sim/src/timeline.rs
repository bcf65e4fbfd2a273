//! `FILCH_TRACE` in a simulation. Every run is recorded, but of a search only the one that fails is saved.

use std::io::{self, Write};
use std::sync::Arc;

use filch_diagnose::timeline::{TRACE_BYTES, check_path, save_as, trace_path};
use filch_scheduler::timeline::{Timeline, TimelineSettings};

/// Those of a run, if it is to be recorded. Panics if the file could not be written.
pub(super) fn settings() -> Option<TimelineSettings> {
    if let Err(error) = check_path(&trace_path()?) {
        panic!("{error}");
    }
    Some(TimelineSettings {
        bytes: TRACE_BYTES,
        save: None,
    })
}

/// Saves a run's timeline, if there is one, and returns what a failure's text is to add.
pub(super) fn save(timeline: Option<Arc<Timeline>>) -> String {
    match timeline.and_then(|timeline| Some(save_as(&timeline, &trace_path()?))) {
        Some(Ok(path)) => return format!("\nIts timeline is in {}", path.display()),
        Some(Err(error)) => _ = writeln!(io::stderr(), "filch: {error}"),
        None => {}
    }
    String::new()
}
