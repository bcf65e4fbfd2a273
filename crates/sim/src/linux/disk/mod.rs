//! A host's disk: a real folder, and a model of what in it has been synced.

mod apply;
mod contents;
mod decode;
mod folder;
mod model;
pub(super) mod outlived;

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, fs, io};

use filch_driver::{Nanos, nanos};
use parking_lot::Mutex;

use self::contents::Fate;
use self::decode::{Operation, decode};
use self::folder::Folder;
use self::model::{Inode, Model, Node, ROOT};
use super::trap::Call;
use super::{failure, untrapped, waits};
use crate::decisions::{Decisions, Kind};
use crate::random::Rng;
use crate::threads::THIS;
use crate::threads::wait::Waker;
use crate::world::{IS_DEAD, WAS_REFUSED};
use crate::{Host, World};

/// That of a fast disk. It lets the power fail between any two changes that a thread makes.
const DEFAULT_LATENCY: Range<Nanos> = 10_000..100_000;

/// The model keeps what is written in memory.
const DEFAULT_CAPACITY: u64 = 1 << 30;

/// A host's disk. `filch::sim::Disk` wraps it, and documents each method.
#[derive(Clone)]
pub struct Disk(Arc<Shared>);

struct Shared {
    host: Host,
    folder: Folder,
    decisions: Decisions,
    /// It is locked only where calls are not trapped, and is never held through a wait.
    state: Mutex<State>,
}

struct State {
    model: Model,
    rng: Rng,
    latency: Option<Range<Nanos>>,
    error_rate: f64,
    capacity: u64,
}

#[expect(missing_docs, reason = "documented where filch wraps it")]
impl Disk {
    pub(crate) fn new(host: &Host, world: &World) -> io::Result<Disk> {
        let folder = untrapped(Folder::new)?;
        let mut model = Model::default();
        model.inodes.insert(folder.inode, Node::Folder(ROOT));
        Ok(Disk(Arc::new(Shared {
            host: host.clone(),
            folder,
            decisions: world.decisions.clone(),
            state: Mutex::new(State {
                model,
                rng: Rng::with_seed(Rng::with_seed(!world.plan.seed).any() ^ host.id.0 as u64),
                latency: None,
                error_rate: 0.0,
                capacity: DEFAULT_CAPACITY,
            }),
        })))
    }

    pub fn path(&self) -> &Path {
        &self.0.folder.path
    }

    pub fn set_latency(&self, latency: Range<Duration>) {
        self.with(|state| state.latency = Some(nanos(latency.start)..nanos(latency.end)));
    }

    pub fn set_error_rate(&self, share: f64) {
        self.with(|state| state.error_rate = share);
    }

    pub fn set_capacity(&self, bytes: u64) {
        self.with(|state| state.capacity = bytes);
    }

    /// Its host has died. If that fails, the error says why no verdict can be given.
    pub(crate) fn crash(&self, loses_power: bool) -> Result<(), String> {
        let folder = &self.0.folder;
        let failed = |error| format!("the folder of {self} cannot be used: {error}");
        self.with(|state| {
            let real = folder.list().map_err(failed)?;
            for node in state.model.inodes.values() {
                if let Node::File(file) = node {
                    folder::read_back_map(&mut file.lock());
                }
            }
            if let Some(path) = folder.find_escape(&state.model, &real) {
                return Err(format!(
                    "a change to {path:?} on {self} has escaped the simulation, so what a crash leaves of it is \
                     not known. A child process or a thread from outside may have made it, or it is a special file"
                ));
            }
            if loses_power {
                self.lose_power(state);
            }
            folder.rebuild(&mut state.model, &real).map_err(failed)
        })
    }

    fn lose_power(&self, State { model, rng, .. }: &mut State) {
        let (decisions, journal) = (&self.0.decisions, &model.journal);
        let most = journal.len() as u64;
        if most > 0 {
            let describe = |lost: u64| {
                let first = &journal[(most - lost.min(most)) as usize].what;
                format!("{self} loses {first}, and each later change of a name")
            };
            let lost = decisions.take(
                self.about(Kind::LOST_NAMES),
                || rng.within(0..most + 1),
                describe,
            );
            model.lose_names(lost.min(most) as usize);
        }
        for (path, node) in model.walk() {
            let Node::File(file) = node else { continue };
            let contents = &mut file.lock().contents;
            if contents.is_synced() {
                continue;
            }
            // The further values are seeds, short enough for a command.
            let draw = || [0, 1, rng.within(2..1000), rng.within(2..1000)][rng.index(4)];
            let describe = |fate| {
                let how_much = if fate == 1 { "all" } else { "part" };
                format!("{self} loses {how_much} of what was not synced of {path:?}")
            };
            contents.lose_power(
                match decisions.take(self.about(Kind::LOST_BYTES), draw, describe) {
                    0 => Fate::Kept,
                    1 => Fate::Lost,
                    seed => Fate::Torn(Rng::with_seed(seed)),
                },
            );
        }
    }

    /// The run has ended.
    pub(crate) fn remove(&self) {
        self.with(|state| {
            state.model = Model::default();
            // There is nobody left to tell.
            _ = self.0.folder.remove();
        });
    }

    /// Lets the time of one change pass. In a task's poll that holds up all hosts, so it must have been asked for.
    fn take_time(&self, world: &World) {
        let latency = self.with(|state| state.latency.clone());
        let Some(latency) = latency.or(THIS.get().map(|_| DEFAULT_LATENCY)) else {
            return;
        };
        // The plain time is the middle one. A test times its faults by the clock, so with the shortest, a shrunk run
        // would be somewhere else in its work when they come.
        let spread = latency.end.saturating_sub(latency.start).max(1);
        let time = |value: u64| latency.start + (spread / 2).wrapping_add(value) % spread;
        let draw = || self.with(|state| state.rng.within(0..spread));
        let describe = |value| format!("{self} takes {:?}", Duration::from_nanos(time(value)));
        let value = self.step(Kind::DISK_LATENCY, draw, describe);
        waits::wait(world, Waker::Nothing, Some(time(value)));
    }

    fn fails(&self) -> bool {
        let share = self.with(|state| state.error_rate);
        let draw = || self.with(|state| state.rng.chance(share)).into();
        share > 0.0 && self.step(Kind::DISK_ERROR, draw, |_| format!("{self} fails a call")) != 0
    }

    /// A decision about the call that is being made.
    fn step(
        &self,
        kind: Kind,
        draw: impl FnOnce() -> u64,
        describe: impl FnOnce(u64) -> String,
    ) -> u64 {
        let value = self.0.decisions.take(self.about(kind), draw, describe);
        if value != 0 {
            self.0.decisions.locate_latest(kind);
        }
        value
    }

    fn about(&self, kind: Kind) -> (Kind, u32) {
        (kind, self.0.host.id.0 as u32)
    }

    fn has(&self, inode: Inode) -> bool {
        self.with(|state| state.model.inodes.contains_key(&inode))
    }

    fn with<R>(&self, f: impl FnOnce(&mut State) -> R) -> R {
        untrapped(|| f(&mut self.0.state.lock()))
    }
}

/// The result of a call, if it concerns a disk or is a dead host's change to any file.
pub(super) fn answer(world: &World, call: &Call) -> Option<i64> {
    if IS_DEAD.get() {
        let refusal = refuse_change(call)?;
        // Or a thread that tries again for ever would stop the clock.
        THIS.get()
            .and_then(|_| waits::wait(world, Waker::Nothing, Some(DEFAULT_LATENCY.end)));
        return Some(refusal);
    }
    // An allocator may make this call while the list is being added to.
    if world.disks.try_lock()?.is_empty() {
        return None;
    }
    let operation = decode(call)?;
    let disk_of = |inode| {
        world
            .disks
            .lock()
            .values()
            .find(|disk| disk.has(inode))
            .cloned()
    };
    let target = || match operation {
        Operation::SyncAll(None) => Some(
            world
                .disks
                .lock()
                .get(&world.current_host())?
                .0
                .folder
                .inode,
        ),
        _ => apply::target(&operation),
    };
    let mut on = target()?;
    let disk = disk_of(on);
    if let Some(errno) = crosses_boundary(&operation, disk.as_ref(), &disk_of) {
        return failure(errno);
    }
    let disk = disk?;
    if !matches!(
        operation,
        Operation::Read(_) | Operation::Map(_) | Operation::CopyInto(_)
    ) {
        disk.take_time(world);
        if IS_DEAD.get() || World::with(|_| ()).is_none() {
            return refuse_change(call);
        }
        // Others have run meanwhile.
        on = target()?;
    }
    if !matches!(operation, Operation::Map(_) | Operation::CopyInto(_)) && disk.fails() {
        return failure(libc::EIO);
    }
    disk.with(|state| state.model.apply(&operation, on, call, state.capacity))
}

/// A disk is as a mounted file system: no file moves or is linked to or from it, and its folder stays.
fn crosses_boundary(
    operation: &Operation,
    disk: Option<&Disk>,
    disk_of: &dyn Fn(Inode) -> Option<Disk>,
) -> Option<i32> {
    let inode_at = |path: &Path| Some(folder::inode(&fs::symlink_metadata(path).ok()?));
    let is_root = |path| {
        inode_at(path).is_some_and(|it| disk_of(it).is_some_and(|disk| disk.0.folder.inode == it))
    };
    let source = match operation {
        Operation::Remove(path) if is_root(path) => return Some(libc::EBUSY),
        Operation::Rename { from, to, .. } if is_root(from) || is_root(to) => {
            return Some(libc::EBUSY);
        }
        Operation::Rename { from, .. } | Operation::Link(from, _) => disk_of(apply::parent(from)?),
        _ => return None,
    };
    let host = |disk: &Disk| disk.0.host.id;
    (source.as_ref().map(host) != disk.map(host)).then_some(libc::EXDEV)
}

/// Fails a call that would change any file, but for the standard streams.
fn refuse_change(call: &Call) -> Option<i64> {
    decode(call).filter(Operation::is_change)?;
    WAS_REFUSED.set(true);
    failure(libc::EIO)
}

/// Whether a descriptor is of a regular file or a folder.
pub(super) fn is_file(descriptor: i32) -> bool {
    decode::Descriptor(descriptor).inode().is_some()
}

impl fmt::Display for Disk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the disk of {}", self.0.host.name().escape_debug())
    }
}

impl fmt::Debug for Disk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Disk").field(&self.path()).finish()
    }
}
