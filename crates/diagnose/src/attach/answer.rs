//! The answer to each request.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::panic::Location;
use std::sync::Arc;
use std::time::Duration;

use filch_scheduler::timeline::Timeline;
use filch_scheduler::{Census, Runtime, coarse_now};
use nojson::Json;

use super::frame::About;
use super::protocol::Request;
use super::{runtimes, sampler};
use crate::timeline::{self, Excerpt};
use crate::{Dump, signal};

/// How many of a line's tasks are described, and so are woken for their stacks.
const TASKS_OF_A_LINE: usize = 100;
/// How long they have to give their stacks.
const TIME_FOR_A_LINE: Duration = Duration::from_millis(500);

/// `wait` sleeps, and fails if the client goes meanwhile.
pub(super) fn write(
    request: Request,
    out: &mut dyn Write,
    wait: impl Fn(Duration) -> io::Result<()>,
) -> io::Result<()> {
    match request {
        Request::About => write!(out, "{}", Json(about())),
        Request::Frame(time) => write!(out, "{}", Json(&*sampler::frame(time))),
        Request::Tasks(location) => runtimes()
            .iter()
            .try_for_each(|runtime| write_tasks(runtime, &location, out)),
        Request::Dump => runtimes()
            .iter()
            .try_for_each(|runtime| writeln!(out, "{}", signal::report(runtime))),
        Request::DumpJson => runtimes()
            .iter()
            .try_for_each(|runtime| signal::dump(runtime).write_json(&mut *out)),
        Request::Trace(time) => trace(out, || wait(time)),
    }
}

fn about() -> About {
    let runtimes = runtimes();
    About {
        program: std::env::args_os()
            .next()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned(),
        runtimes: runtimes.len(),
        workers: runtimes.iter().map(|runtime| runtime.workers()).sum(),
        tasks: runtimes.iter().map(|runtime| runtime.alive_tasks()).sum(),
    }
}

fn write_tasks(runtime: &Runtime, location: &str, out: &mut dyn Write) -> io::Result<()> {
    let mut count = 0;
    let oldest = |runtime: &Runtime| {
        // Those that have a thread come first, since they may be what holds up the rest.
        let (now, mut kept) = (coarse_now(), BTreeMap::new());
        let mut known_lines = BTreeMap::<*const Location<'_>, bool>::new();
        runtime.for_each_task(|seen| {
            let (meta, line) = (seen.meta(), seen.meta().location());
            if *known_lines
                .entry(line)
                .or_insert_with(|| line.to_string() == location)
            {
                count += 1;
                let is_off_thread = !matches!(seen, filch_scheduler::Seen::OnThread(_));
                kept.insert((is_off_thread, Reverse(meta.age(now)), meta.id), seen);
                (kept.len() > TASKS_OF_A_LINE).then(|| kept.pop_last());
            }
        });
        let by_id = BTreeMap::from_iter(kept.into_iter().map(|((.., id), seen)| (id, seen)));
        Census {
            tasks: by_id.into_iter().collect(),
            unstarted: 0,
            is_whole: false,
        }
    };
    let dump = Dump::with_any_stacks(runtime, oldest, TIME_FOR_A_LINE);
    if count > TASKS_OF_A_LINE {
        writeln!(
            out,
            "The {TASKS_OF_A_LINE} oldest of {count}, with any that are running:"
        )?;
    }
    write!(out, "{}", dump.groups_and_tasks())
}

fn trace(out: &mut dyn Write, wait: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    let timeline_of = |runtime: &Arc<Runtime>| {
        Some((
            signal::title(runtime),
            runtime.timeline_on_demand()?.clone(),
        ))
    };
    let timelines: Vec<(String, Arc<Timeline>)> =
        runtimes().iter().filter_map(timeline_of).collect();
    // A runtime that starts meanwhile records too.
    scopeguard::defer!(
        runtimes()
            .iter()
            .filter_map(timeline_of)
            .for_each(|(_, timeline)| timeline.release())
    );
    let excerpts = timelines.iter().map(|(name, timeline)| Excerpt {
        name,
        timeline,
        since: timeline.now(),
    });
    let excerpts = Vec::from_iter(excerpts);
    let tracing = filch_scheduler::timeline::trace();
    wait()?;
    // Another client's end would otherwise free the events before they are read.
    let copies = Vec::from_iter(excerpts.iter().map(Excerpt::copy));
    drop(tracing);
    timeline::write_copies(copies, out)
}
