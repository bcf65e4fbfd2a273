//! Saying why a run failed, and what its hosts were doing.

use std::any::Any;
use std::fmt::Write;
use std::thread;

use crate::network::HostId;
use filch_core::unwind;

use super::Simulation;

impl Simulation {
    /// The main future's output, or everything that went wrong, the likeliest root cause first.
    pub(super) fn verdict<T>(
        &self,
        ended: thread::Result<Option<T>>,
        stopped: Option<String>,
    ) -> Result<T, String> {
        let panicked = self.panicked.take();
        let unjoined =
            panicked
                .iter()
                .filter(|(task, ..)| !task.was_joined())
                .map(|(task, host, message)| {
                    let place = match *host {
                        HostId::MAIN => String::new(),
                        host => format!(" on {}", self.name_of(host)),
                    };
                    let (title, line) =
                        (filch_diagnose::title(task.meta()), task.meta().location());
                    format!(
                        "{title}{place}, spawned at {line}, panicked and was not joined: {message}"
                    )
                });
        let mut causes: Vec<_> = unjoined.chain(stopped).collect();
        match ended {
            Ok(Some(output)) if causes.is_empty() => return Ok(output),
            Ok(_) => {}
            Err(payload) => causes.push(format!("the main future panicked: {}", text(&*payload))),
        }
        Err(causes.join("\n") + &self.circumstances())
    }

    /// The faults that are in force and the last events, each on a new line.
    fn circumstances(&self) -> String {
        let tasks = self.tasks.borrow();
        let stopped = tasks
            .stopped_hosts()
            .map(|(host, state)| format!("{} {state}", self.name_of(host)));
        let cuts = (self.network.cuts().into_iter())
            .map(|(from, to)| format!("{} cannot reach {}", self.name_of(from), self.name_of(to)));
        let faults = Vec::from_iter(stopped.chain(cuts));
        let mut text = String::new();
        if !faults.is_empty() {
            _ = write!(text, "\nAt the end, {}.", faults.join(", "));
        }
        let events = self.network.recent_events();
        if !events.is_empty() {
            _ = write!(
                text,
                "\nThe last events, up to {:.6} s:",
                self.network.elapsed().as_secs_f64()
            );
        }
        for event in events {
            let (time, host) = (
                event.time.as_secs_f64(),
                &self.machines.borrow()[event.host.0].host,
            );
            _ = write!(
                text,
                "\n  {time:.6} s  {} ({}) {}",
                host.name().escape_debug(),
                host.ip(),
                event.what
            );
        }
        text
    }

    fn name_of(&self, host: HostId) -> String {
        self.machines.borrow()[host.0]
            .host
            .name()
            .escape_debug()
            .to_string()
    }
}

pub(super) fn text(payload: &(dyn Any + Send)) -> &str {
    unwind::message(payload).unwrap_or("(the payload is not text)")
}
