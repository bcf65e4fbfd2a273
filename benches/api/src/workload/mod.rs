//! The rows. Each module adds those of an area or two.
//!
//! A workload checks its result, and panics if that is wrong. Its size is chosen so that it takes some
//! tens of milliseconds on Tokio.

mod channels;
mod files;
mod io;
mod locks;
mod net;
mod process;
mod runtime;
mod tasks;
mod time;

use std::path::PathBuf;
use std::thread;

use anyhow::Result;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::runtime::{Builder, Runtime};
use tokio::task::JoinHandle;

use crate::file_system::FileSystem;
use crate::sample::Sample;

pub(crate) const WORKERS: usize = 2;

pub(crate) fn all() -> Vec<Workload> {
    let mut rows = Rows::default();
    let modules = [
        tasks::add,
        runtime::add,
        time::add,
        channels::add,
        locks::add,
        io::add,
        net::add,
        files::add,
        process::add,
    ];
    modules.into_iter().for_each(|add| add(&mut rows));
    rows.workloads
}

pub(crate) struct Workload {
    pub(crate) area: &'static str,
    pub(crate) name: String,
    pub(crate) file_system: Option<FileSystem>,
    /// It is given a folder on that file system.
    run: Box<dyn Fn(PathBuf) -> Result<Sample>>,
}

impl Workload {
    pub(crate) fn sample(&self) -> Result<Sample> {
        let folder = self.file_system.map(FileSystem::folder).transpose()?;
        (self.run)(
            folder
                .as_ref()
                .map(|it| it.path.clone())
                .unwrap_or_default(),
        )
    }
}

/// Where a workload's future is polled.
#[derive(Clone, Copy)]
enum Place {
    /// In a task of a pool.
    Task,
    /// In a pool's `block_on`, as `#[tokio::main]` has it.
    Main,
    /// In a current-thread runtime's `block_on`, as `#[tokio::test]` has it.
    CurrentThread,
    /// In `Handle::block_on`, on a thread that is not the pool's.
    Thread,
}

impl Place {
    fn name(self) -> &'static str {
        match self {
            Place::Task => "task",
            Place::Main => "main",
            Place::CurrentThread => "current_thread",
            Place::Thread => "thread",
        }
    }

    fn run(self, work: BoxFuture<'static, Result<Sample>>) -> Result<Sample> {
        let runtime = match self {
            Place::CurrentThread => current_thread(),
            _ => pool(),
        };
        match self {
            Place::Task => runtime.block_on(runtime.spawn(work))?,
            Place::Main | Place::CurrentThread => runtime.block_on(work),
            Place::Thread => {
                let handle = runtime.handle().clone();
                join(thread::spawn(move || handle.block_on(work)))
            }
        }
    }
}

#[derive(Default)]
struct Rows {
    /// That of the rows that are added next.
    area: &'static str,
    workloads: Vec<Workload>,
}

impl Rows {
    /// Adds a row for each of `places`.
    fn add<F>(&mut self, name: &str, places: &[Place], work: fn() -> F)
    where
        F: Future<Output = Result<Sample>> + Send + 'static,
    {
        for &place in places {
            let name = format!("{name}/{}", place.name());
            self.push(&name, None, Box::new(move |_| place.run(work().boxed())));
        }
    }

    /// Adds a row whose work is given an empty folder.
    fn add_on<F>(&mut self, on: FileSystem, name: &str, place: Place, work: fn(PathBuf) -> F)
    where
        F: Future<Output = Result<Sample>> + Send + 'static,
    {
        let name = format!("{name}/{}", place.name());
        let run = move |folder| place.run(work(folder).boxed());
        self.push(&name, Some(on), Box::new(run));
    }

    /// Adds a row that makes any runtime that it needs.
    fn add_plain(&mut self, name: &str, work: fn() -> Result<Sample>) {
        self.push(name, None, Box::new(move |_| work()));
    }

    fn push(
        &mut self,
        name: &str,
        file_system: Option<FileSystem>,
        run: Box<dyn Fn(PathBuf) -> Result<Sample>>,
    ) {
        self.workloads.push(Workload {
            area: self.area,
            name: format!("{}/{name}", self.area),
            file_system,
            run,
        });
    }
}

pub(crate) fn pool() -> Runtime {
    let mut builder = Builder::new_multi_thread();
    builder
        .worker_threads(WORKERS)
        .enable_all()
        .build()
        .unwrap()
}

fn current_thread() -> Runtime {
    Builder::new_current_thread().enable_all().build().unwrap()
}

fn join<T>(thread: thread::JoinHandle<T>) -> T {
    thread.join().expect("a thread of the workload panicked")
}

/// Runs `count` tasks at once, and adds up their results.
async fn sum_of_tasks<F>(count: u64, task: impl FnMut(u64) -> F) -> Result<u64>
where
    F: Future<Output = Result<u64>> + Send + 'static,
{
    let tasks: Vec<JoinHandle<_>> = (0..count).map(task).map(tokio::spawn).collect();
    let mut sum = 0;
    for task in tasks {
        sum += task.await??;
    }
    Ok(sum)
}

/// The sum of the numbers below `count`.
fn sum_below(count: u64) -> u64 {
    count * (count - 1) / 2
}
