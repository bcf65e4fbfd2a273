//! The decisions that a seed takes, in a form that can be recorded, thinned out and replayed.
//!
//! Each decision is a number, and zero is the plain outcome: the oldest ready task runs, no task is switched,
//! a packet is as quick as it can be, a fault is left out. A decision with another value is a *step*. A run can
//! be given by its steps alone, which is a [`Script`], and leaving some out gives a simpler run.
//!
//! A decision is named by its kind, by whom it concerns, and by how many such came before. So most of them keep
//! their names when steps that concern others are left out.

use std::backtrace::Backtrace;
use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use filch_core::{Id, id};
use parking_lot::Mutex;

use crate::{lines, linux};

/// What is decided. Each is the letter that stands for it in `FILCH_STEPS`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Kind(u8);

impl Kind {
    pub(crate) const BRANCH: Kind = Kind(b'b');
    pub(crate) const CUT: Kind = Kind(b'c');
    pub(crate) const DELIVERY: Kind = Kind(b'd');
    pub(crate) const CLEAN_END: Kind = Kind(b'e');
    pub(crate) const FAULT: Kind = Kind(b'f');
    pub(crate) const DISK_ERROR: Kind = Kind(b'i');
    pub(crate) const DISK_LATENCY: Kind = Kind(b'w');
    pub(crate) const LOST_BYTES: Kind = Kind(b'x');
    pub(crate) const LOST_NAMES: Kind = Kind(b'n');
    pub(crate) const THREAD_SWITCH: Kind = Kind(b't');
    pub(crate) const JITTER: Kind = Kind(b'j');
    pub(crate) const LATENCY: Kind = Kind(b'l');
    pub(crate) const ORDER: Kind = Kind(b'o');
    pub(crate) const SHARED_PORT: Kind = Kind(b'p');
    pub(crate) const SWITCH: Kind = Kind(b's');
    pub(crate) const LOST_DATAGRAM: Kind = Kind(b'u');
}

/// Names one decision of a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Key {
    pub(crate) kind: Kind,
    subject: u32,
    nth: u32,
}

/// A decision that did not have the plain outcome.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Step {
    pub(crate) key: Key,
    pub(crate) value: u64,
}

/// The steps of a run, in order. Its text is the value of `FILCH_STEPS`.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Script(pub(crate) Vec<Step>);

/// Where the decisions of a run come from.
#[derive(Clone)]
pub(crate) enum Source {
    /// From the seed. This is the quick way, which keeps no record.
    Seed,
    /// From the seed, and the steps are recorded.
    RecordedSeed,
    /// From a script, and the steps that come to be used are recorded.
    Script(Script),
}

/// Takes the decisions of one run. Clones share their record.
#[derive(Clone, Default)]
pub(crate) struct Decisions(Option<Arc<Mutex<Record>>>);

#[derive(Default)]
struct Record {
    script: Option<BTreeMap<Key, u64>>,
    counts: BTreeMap<(Kind, u32), u32>,
    steps: Vec<Step>,
    /// What each step was and where it was taken, if the run is to be explained.
    texts: Option<Vec<(String, Option<Backtrace>)>>,
}

impl Decisions {
    pub(crate) fn new(source: &Source, explains: bool) -> Decisions {
        let script = match source {
            Source::Seed => return Decisions(None),
            Source::RecordedSeed => None,
            Source::Script(script) => Some(script.0.iter().map(|it| (it.key, it.value)).collect()),
        };
        Decisions(Some(Arc::new(Mutex::new(Record {
            script,
            texts: explains.then(Vec::new),
            ..Record::default()
        }))))
    }

    /// The next decision of this `kind` about `subject`: what the script says, or else what `draw` returns. A
    /// script is the user's input, so the caller must cope with any value.
    #[inline]
    pub(crate) fn take(
        &self,
        (kind, subject): (Kind, u32),
        draw: impl FnOnce() -> u64,
        describe: impl FnOnce(u64) -> String,
    ) -> u64 {
        let Some(key) = self.next_key(kind, subject) else {
            return draw();
        };
        let value = self.scripted(key).unwrap_or_else(draw);
        if value != 0 {
            self.record(key, value, || describe(value));
        }
        value
    }

    /// As [`take`](Self::take), for whether something happens.
    #[inline]
    pub(crate) fn happens(
        &self,
        about: (Kind, u32),
        draw: impl FnOnce() -> bool,
        describe: impl FnOnce() -> String,
    ) -> bool {
        self.take(about, || draw().into(), |_| describe()) != 0
    }

    /// Names the next decision of this `kind` about `subject`, unless no record is kept.
    #[inline]
    pub(crate) fn next_key(&self, kind: Kind, subject: u32) -> Option<Key> {
        let mut record = self.0.as_ref()?.lock();
        let count = record.counts.entry((kind, subject)).or_default();
        let nth = std::mem::replace(count, count.wrapping_add(1));
        Some(Key { kind, subject, nth })
    }

    /// The value of a decision, if the run follows a script.
    pub(crate) fn scripted(&self, key: Key) -> Option<u64> {
        let record = self.0.as_ref()?.lock();
        Some(record.script.as_ref()?.get(&key).copied().unwrap_or(0))
    }

    pub(crate) fn record(&self, key: Key, value: u64, describe: impl FnOnce() -> String) {
        let text = self.explains().then(describe);
        let Some(record) = &self.0 else { return };
        let mut record = record.lock();
        record.steps.push(Step { key, value });
        if let Some((texts, text)) = record.texts.as_mut().zip(text) {
            texts.push((text, None));
        }
    }

    pub(crate) fn explains(&self) -> bool {
        (self.0.as_ref()).is_some_and(|record| record.lock().texts.is_some())
    }

    /// Notes that the latest step of this `kind` takes effect at the caller's line, unless it has a line.
    pub(crate) fn locate_latest(&self, kind: Kind) {
        let Some(record) = &self.0 else { return };
        let Record { steps, texts, .. } = &mut *record.lock();
        let latest = steps.iter().rposition(|step| step.key.kind == kind);
        if let Some((texts, latest)) = texts.as_mut().zip(latest) {
            texts[latest]
                .1
                .get_or_insert_with(|| linux::untrapped(Backtrace::force_capture));
        }
    }

    /// The steps that were taken, and a sentence for each if the run was to be explained.
    pub(crate) fn finish(&self) -> (Script, Vec<String>) {
        let Some(record) = &self.0 else {
            return Default::default();
        };
        let Record { steps, texts, .. } = std::mem::take(&mut *record.lock());
        let texts = (texts.into_iter().flatten())
            .map(|(text, stack)| text + &stack.as_ref().map(lines::at).unwrap_or_default());
        (Script(steps), linux::untrapped(|| texts.collect()))
    }
}

/// The subject of decisions about a task or a thread: the number that its id shows.
#[inline]
pub(crate) fn subject(id: Id) -> u32 {
    id::number(id) as u32
}

impl fmt::Display for Script {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words = self.0.iter().map(|Step { key, value }| {
            format!("{}{}.{}.{value}", key.kind.0 as char, key.subject, key.nth)
        });
        match self.0.is_empty() {
            true => f.write_str("none"),
            false => f.write_str(&Vec::from_iter(words).join(",")),
        }
    }
}

impl FromStr for Script {
    type Err = ();

    fn from_str(text: &str) -> Result<Script, ()> {
        let step = |word: &str| {
            let (kind, numbers) = word.trim().split_at_checked(1)?;
            let (subject, rest) = numbers.split_once('.')?;
            let (nth, value) = rest.split_once('.')?;
            let key = Key {
                kind: Kind(kind.bytes().find(u8::is_ascii_lowercase)?),
                subject: subject.parse().ok()?,
                nth: nth.parse().ok()?,
            };
            let value = value.parse().ok()?;
            Some(Step { key, value })
        };
        match &*text.trim().to_lowercase() {
            "none" => Ok(Script::default()),
            text => Option::from_iter(text.split(',').map(step))
                .map(Script)
                .ok_or(()),
        }
    }
}
