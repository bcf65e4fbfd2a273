//! A timeline in Chrome's trace event format, one event to a line.

use std::collections::HashMap;
use std::fmt;
use std::io::{self, BufWriter, Write};

use filch_core::{Id, Meta};
use nojson::{Json, JsonObjectFormatter, json};

use filch_scheduler::timeline::{Event, Ticks, Track, What};

use super::{Events, Excerpt};
use crate::text::json_string;

type Members<'a, 'b, 'c> = JsonObjectFormatter<'a, 'b, 'c>;

/// What made a task ready for its next poll.
struct Cause<'a> {
    time: Ticks,
    track: &'a Track,
    by: Waker,
    is_spawn: bool,
}

#[derive(Clone, Copy)]
enum Waker {
    Task(Id),
    /// The track's thread, outside any task.
    Thread,
    /// The task itself, or anyone else before its poll had ended.
    DuringLastPoll,
}

/// Writes one timeline, which the format calls a process.
struct Writer<'a, M> {
    out: &'a mut dyn Write,
    process: usize,
    /// The time that is written as zero.
    origin: Ticks,
    micros: M,
    /// The number of each track in the file, from 1.
    tracks: HashMap<u64, usize>,
    causes: HashMap<Id, Cause<'a>>,
    arrows: u64,
}

pub(crate) fn write_copies(
    copies: Vec<(&Excerpt<'_>, Events)>,
    out: &mut dyn Write,
) -> io::Result<()> {
    let (mut out, mut arrows) = (BufWriter::new(out), 0);
    out.write_all(br#"{"displayTimeUnit":"ns","traceEvents":["#)?;
    for (process, (excerpt, mut events)) in (1..).zip(copies) {
        // A wake comes before the start of its poll, and after the start of the task's last.
        events.sort_by_key(|(_, event)| event.time);
        let (comma, name) = (if process > 1 { ",\n" } else { "" }, Json(excerpt.name));
        write!(
            out,
            r#"{comma}{{"ph":"M","pid":{process},"tid":0,"name":"process_name","args":{{"name":{name}}}}}"#
        )?;
        let mut writer = Writer {
            out: &mut out,
            process,
            origin: excerpt.since,
            micros: excerpt.timeline.micros(),
            tracks: HashMap::new(),
            causes: HashMap::new(),
            arrows,
        };
        for (track, event) in &events {
            writer.event(track, event)?;
        }
        arrows = writer.arrows;
    }
    out.write_all(b"\n]}\n")?;
    out.flush()
}

impl<'a, M: Fn(Ticks) -> f64 + Copy> Writer<'a, M> {
    fn event(&mut self, track: &'a Track, &Event { time, ref what }: &Event) -> io::Result<()> {
        match *what {
            What::Ready { task, by, is_spawn } => {
                let by = by.map_or(Waker::Thread, Waker::Task);
                self.causes.insert(
                    task,
                    Cause {
                        time,
                        track,
                        by,
                        is_spawn,
                    },
                );
                Ok(())
            }
            What::Poll {
                ref task,
                end,
                is_job,
                is_woken,
            } => {
                self.poll(
                    track,
                    task,
                    [time, end],
                    if is_job { "blocking" } else { "poll" },
                )?;
                if is_woken {
                    let (by, is_spawn) = (Waker::DuringLastPoll, false);
                    self.causes.insert(
                        task.id,
                        Cause {
                            time: end,
                            track,
                            by,
                            is_spawn,
                        },
                    );
                }
                Ok(())
            }
            What::Park { end } => {
                let length = (self.micros)(end.saturating_sub(time));
                self.emit("X", track, time, ["park"; 2], |f| f.member("dur", length))
            }
            What::Steal { tasks } => self.emit("i", track, time, ["steal"; 2], |f| {
                arguments(f, |f| f.member("tasks", tasks))
            }),
            What::Stall { ref task, worker } => self.emit("i", track, time, ["stall"; 2], |f| {
                // Drawn across every track.
                f.member("s", "p")?;
                arguments(f, |f| {
                    f.member("of", json_string(&title(task)))?;
                    f.member("worker", worker)?;
                    identify(f, task)
                })
            }),
        }
    }

    fn poll(
        &mut self,
        track: &Track,
        task: &Meta,
        [start, end]: [Ticks; 2],
        category: &str,
    ) -> io::Result<()> {
        let (cause, micros) = (self.causes.remove(&task.id), self.micros);
        self.emit("X", track, start, [category, &title(task)], |f| {
            f.member("dur", micros(end.saturating_sub(start)))?;
            arguments(f, |f| {
                identify(f, task)?;
                let Some(cause) = &cause else { return Ok(()) };
                f.member("ready_us", micros(start.saturating_sub(cause.time)))?;
                let by = match cause.by {
                    Waker::Task(task) => format!("task {task}"),
                    Waker::Thread => format!("thread {}", cause.track.name),
                    Waker::DuringLastPoll => "itself, or another during its last poll".to_owned(),
                };
                f.member(
                    if cause.is_spawn {
                        "spawned_by"
                    } else {
                        "woken_by"
                    },
                    json_string(&by),
                )
            })
        })?;
        if let Some(
            cause @ Cause {
                by: Waker::Task(_), ..
            },
        ) = cause
        {
            self.arrows += 1;
            let id = self.arrows;
            for (phase, track, time) in [("s", cause.track, cause.time), ("f", track, start)] {
                self.emit(phase, track, time, ["wake"; 2], |f| {
                    f.member("id", id)?;
                    f.member("bp", "e")
                })?;
            }
        }
        Ok(())
    }

    /// Writes one event, and before a track's first its name.
    fn emit(
        &mut self,
        phase: &str,
        track: &Track,
        time: Ticks,
        [category, name]: [&str; 2],
        rest: impl Fn(&mut Members<'_, '_, '_>) -> fmt::Result,
    ) -> io::Result<()> {
        if !self.tracks.contains_key(&track.id) {
            self.name_track(track)?;
        }
        let (number, time) = (self.tracks[&track.id], (self.micros)(time - self.origin));
        self.line(phase, number, name, |f| {
            f.member("cat", category)?;
            f.member("ts", time)?;
            rest(f)
        })
    }

    fn name_track(&mut self, track: &Track) -> io::Result<()> {
        let number = self.tracks.len() + 1;
        self.tracks.insert(track.id, number);
        self.line("M", number, "thread_name", |f| {
            arguments(f, |f| f.member("name", json_string(&track.name)))
        })
    }

    fn line(
        &mut self,
        phase: &str,
        track: usize,
        name: &str,
        rest: impl Fn(&mut Members<'_, '_, '_>) -> fmt::Result,
    ) -> io::Result<()> {
        let event = json(|f| {
            f.object(|f| {
                f.member("ph", phase)?;
                f.member("pid", self.process)?;
                f.member("tid", track)?;
                f.member("name", json_string(name))?;
                rest(f)
            })
        });
        write!(self.out, ",\n{event}")
    }
}

fn arguments(
    event: &mut Members<'_, '_, '_>,
    members: impl Fn(&mut Members<'_, '_, '_>) -> fmt::Result,
) -> fmt::Result {
    event.member("args", json(|f| f.object(&members)))
}

fn identify(arguments: &mut Members<'_, '_, '_>, task: &Meta) -> fmt::Result {
    arguments.member("task", filch_core::id::number(task.id))?;
    arguments.member("spawned_at", task.location().to_string())
}

/// Its name, or else its spawn line.
fn title(task: &Meta) -> String {
    let name = task.label().and_then(|label| label.name.as_deref());
    name.map_or_else(|| task.location().to_string(), str::to_owned)
}
