//! Writing a runtime's timeline out: on request, or to the file that `FILCH_TRACE` names.

mod file;
mod json;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Once, Weak};

use filch_scheduler::Config;
pub use filch_scheduler::timeline::TRACE_BYTES;
use filch_scheduler::timeline::{Event, Ticks, Timeline, TimelineSettings, Track};
use parking_lot::Mutex;

use self::file::TraceFile;
pub use self::file::check_path;
pub(crate) use self::json::write_copies;

/// A timeline from some time on.
pub(crate) struct Excerpt<'a> {
    /// The name of its group of tracks.
    pub(crate) name: &'a str,
    pub(crate) timeline: &'a Timeline,
    pub(crate) since: Ticks,
}

type Events = Vec<(Arc<Track>, Event)>;

impl Excerpt<'_> {
    /// With a copy of its events so far.
    pub(crate) fn copy(&self) -> (&Self, Events) {
        (self, self.timeline.events(self.since))
    }
}

/// Writes `timeline` as Chrome's trace events.
pub fn write(timeline: &Timeline, out: &mut dyn io::Write) -> io::Result<()> {
    let whole = Excerpt {
        name: "filch",
        timeline,
        since: 0,
    };
    write_copies(vec![whole.copy()], out)
}

/// Writes `timeline` to the process's next file after `path`, and returns which that is.
pub fn save_as(timeline: &Timeline, path: &Path) -> io::Result<PathBuf> {
    TraceFile::reserve(path.to_owned())?.write(timeline)
}

/// `FILCH_TRACE`, unless it is unset or blank.
pub fn trace_path() -> Option<PathBuf> {
    let value = std::env::var_os("FILCH_TRACE")?;
    let path = (value.to_str()).map_or(value.as_os_str(), |text| text.trim().as_ref());
    (!path.is_empty()).then(|| path.into())
}

/// Gives `config` a timeline that is saved to a file, if `FILCH_TRACE` is set, and returns whether it is.
pub(crate) fn trace_if_asked(config: &mut Config) -> io::Result<bool> {
    let Some(file) = trace_path().map(TraceFile::reserve).transpose()? else {
        return Ok(false);
    };
    config.timeline = Some(TimelineSettings {
        bytes: (config.timeline.as_ref()).map_or(TRACE_BYTES, |asked| asked.bytes),
        save: Some(Arc::new(move |timeline| file.save(timeline))),
    });
    Ok(true)
}

/// Saves `timeline` when the process exits, in case its runtime is never shut down.
pub(crate) fn save_at_exit(timeline: &Arc<Timeline>) {
    static UNSAVED: Mutex<Vec<Weak<Timeline>>> = Mutex::new(Vec::new());
    static REGISTER: Once = Once::new();

    extern "C" fn save_all() {
        let unsaved = std::mem::take(&mut *UNSAVED.lock());
        let alive = unsaved.iter().filter_map(Weak::upgrade);
        alive.for_each(|timeline| timeline.save());
    }

    REGISTER.call_once(|| filch_scheduler::at_exit(save_all));
    let mut unsaved = UNSAVED.lock();
    unsaved.retain(|timeline| timeline.strong_count() > 0);
    unsaved.push(Arc::downgrade(timeline));
}
