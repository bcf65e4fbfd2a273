//! A group of tasks, joined in the order in which they end.
//!
//! Use a [`JoinSet`] when the number of tasks is known only at run time, or when they should stop
//! together with their owner. For a fixed few, their handles are enough.

mod builder;
mod members;

use std::collections::VecDeque;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::{fmt, mem, panic};

use filch_core::waits::{self, Age, Kind};
use filch_core::{Meta, Site, budget, unwind};
use parking_lot::Mutex;

pub use self::builder::Builder;
use self::members::{Members, reduced_capacity};
use super::{AbortHandle, Id, JoinError, JoinHandle, LocalSet};
use crate::runtime::Handle;

/// Tasks with one output type, joined in the order in which they end. Dropping the set aborts them.
///
/// # Examples
///
/// ```
/// filch::block_on(async {
///     let mut set = filch::task::JoinSet::new();
///     for n in 1..=10 {
///         set.spawn(async move { n * n });
///     }
///     let mut sum = 0;
///     while let Some(square) = set.join_next().await {
///         sum += square.unwrap();
///     }
///     assert_eq!(sum, 385);
/// });
/// ```
pub struct JoinSet<T> {
    tasks: Members<JoinHandle<T>>,
    inbox: Arc<Mutex<Inbox>>,
}

#[derive(Default)]
struct Inbox {
    /// The keys of tasks that have ended.
    ended: VecDeque<u64>,
    joiner: Option<Waker>,
}

impl Inbox {
    fn pop(&mut self) -> Option<u64> {
        if let Some(capacity) = reduced_capacity(self.ended.len(), self.ended.capacity()) {
            self.ended.shrink_to(capacity);
        }
        self.ended.pop_front()
    }
}

/// The waker of one task's handle, which is woken once, when the task ends.
struct EndWaker {
    key: u64,
    inbox: Arc<Mutex<Inbox>>,
}

impl<T> JoinSet<T> {
    /// An empty set.
    pub fn new() -> Self {
        Self {
            tasks: Members::new(),
            inbox: Arc::default(),
        }
    }

    /// How many tasks have not been joined, whether or not they have ended.
    ///
    /// # Examples
    ///
    /// At most four tasks run at a time:
    ///
    /// ```
    /// use filch::task::JoinSet;
    ///
    /// # filch::block_on(async {
    /// let (mut set, mut sum) = (JoinSet::new(), 0);
    /// for job in 1..=10 {
    ///     if set.len() == 4 {
    ///         sum += set.join_next().await.unwrap()?;
    ///     }
    ///     set.spawn(async move { job });
    /// }
    /// assert_eq!(set.len(), 4);
    /// assert_eq!(sum + set.join_all().await.iter().sum::<u32>(), 55);
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub fn len(&self) -> usize {
        self.tasks.len()
    }

    /// Whether every task has been joined.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Aborts every task, oldest first. They stay in the set, to be joined.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::future::pending;
    /// use filch::task::JoinSet;
    ///
    /// # filch::block_on(async {
    /// let mut set: JoinSet<()> = (0..3).map(|_| pending()).collect();
    /// set.abort_all();
    /// assert_eq!(set.len(), 3);
    /// while let Some(result) = set.join_next().await {
    ///     assert!(result.unwrap_err().is_cancelled());
    /// }
    /// # });
    /// ```
    pub fn abort_all(&mut self) {
        self.tasks.iter().for_each(JoinHandle::abort);
    }

    /// Empties the set and leaves its tasks running.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::sync::oneshot;
    /// use filch::task::JoinSet;
    ///
    /// # filch::runtime::LocalRuntime::new().unwrap().block_on(async {
    /// // This runs on a `LocalRuntime`, which has one thread.
    /// let (done, heard) = oneshot::channel();
    /// let mut set = JoinSet::new();
    /// set.spawn(async { done.send("finished") });
    ///
    /// set.detach_all();
    /// drop(set);
    /// assert_eq!(heard.await, Ok("finished"));
    /// # });
    /// ```
    pub fn detach_all(&mut self) {
        // A task that is just ending may still report it, and its key must not be taken for a new task's.
        self.inbox = Arc::default();
        self.tasks = Members::new();
    }
}

impl<T: 'static> JoinSet<T> {
    /// Adds a task, which starts as one from [`spawn`](super::spawn()) does. The returned handle
    /// can abort that task alone.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::future::pending;
    /// use filch::task::JoinSet;
    ///
    /// # filch::block_on(async {
    /// let mut set = JoinSet::new();
    /// let stuck = set.spawn(pending());
    /// set.spawn(async { "answered" });
    /// assert_eq!(set.join_next().await.unwrap()?, "answered");
    ///
    /// stuck.abort();
    /// assert!(set.join_next().await.unwrap().unwrap_err().is_cancelled());
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn spawn<F>(&mut self, task: F) -> AbortHandle
    where
        F: Future<Output = T> + Send + 'static,
        T: Send,
    {
        self.insert(super::spawn_with(task, Meta::plain(), None))
    }

    /// Adds a task on the given runtime.
    #[track_caller]
    pub fn spawn_on<F>(&mut self, task: F, runtime: &Handle) -> AbortHandle
    where
        F: Future<Output = T> + Send + 'static,
        T: Send,
    {
        self.insert(super::spawn_with(task, Meta::plain(), Some(runtime)))
    }

    /// Adds a task, as [`spawn_local`](super::spawn_local) does.
    ///
    /// # Panics
    ///
    /// Where `spawn_local` does.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::cell::Cell;
    /// use std::rc::Rc;
    /// use filch::task::JoinSet;
    ///
    /// # filch::runtime::LocalRuntime::new().unwrap().block_on(async {
    /// // This runs on a `LocalRuntime`, which has one thread.
    /// let visits = Rc::new(Cell::new(0));
    /// let mut set = JoinSet::new();
    /// for visits in [visits.clone(), visits.clone()] {
    ///     set.spawn_local(async move { visits.set(visits.get() + 1) });
    /// }
    /// set.join_all().await;
    /// assert_eq!(visits.get(), 2);
    /// # });
    /// ```
    #[track_caller]
    pub fn spawn_local<F>(&mut self, task: F) -> AbortHandle
    where
        F: Future<Output = T> + 'static,
    {
        self.insert(super::spawn_local(task))
    }

    /// Adds a task to the given set.
    #[track_caller]
    pub fn spawn_local_on<F>(&mut self, task: F, set: &LocalSet) -> AbortHandle
    where
        F: Future<Output = T> + 'static,
    {
        self.insert(set.spawn_local(task))
    }

    /// Adds a job, as [`spawn_blocking`](super::spawn_blocking) does.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::task::JoinSet;
    ///
    /// # filch::block_on(async {
    /// let mut set = JoinSet::new();
    /// for range in [1..=500, 501..=1000] {
    ///     set.spawn_blocking(|| range.sum::<u64>());
    /// }
    /// assert_eq!(set.join_all().await.iter().sum::<u64>(), 500_500);
    /// # });
    /// ```
    #[track_caller]
    pub fn spawn_blocking<F>(&mut self, job: F) -> AbortHandle
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send,
    {
        self.insert(super::spawn_blocking(job))
    }

    /// Adds a job on the given runtime's blocking pool.
    #[track_caller]
    pub fn spawn_blocking_on<F>(&mut self, job: F, runtime: &Handle) -> AbortHandle
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send,
    {
        self.insert(runtime.spawn_blocking(job))
    }

    /// Waits for the next task to end, or returns `None` if the set is empty.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future loses nothing.
    ///
    /// # Examples
    ///
    /// The first mirror to answer wins, and dropping the set aborts the others:
    ///
    /// ```
    /// use filch::task::JoinSet;
    /// use filch::time::{Duration, sleep};
    ///
    /// # #[cfg(feature = "sim")]
    /// # filch::runtime::LocalRuntime::new().unwrap().block_on(async {
    /// # filch::time::pause();
    /// // The clock is paused, so times are exact.
    /// let mut mirrors = JoinSet::new();
    /// for (name, millis) in [("far", 90), ("near", 10), ("busy", 400)] {
    ///     mirrors.spawn(async move {
    ///         sleep(Duration::from_millis(millis)).await;
    ///         name
    ///     });
    /// }
    /// assert_eq!(mirrors.join_next().await.unwrap()?, "near");
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn join_next(&mut self) -> impl Future<Output = Option<Result<T, JoinError>>> {
        let site = Site::here();
        // A block, since Tokio's future is not `Unpin`.
        async move {
            let next = poll_fn(|cx| self.poll_next(cx, Kind::JoinNext, site));
            next.await.map(without_id)
        }
    }

    /// Like [`join_next`](Self::join_next), but also gives the task's id. For a task that failed,
    /// that is in the error.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future loses nothing.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::collections::HashMap;
    /// use filch::task::JoinSet;
    ///
    /// # filch::block_on(async {
    /// let (mut set, mut names) = (JoinSet::new(), HashMap::new());
    /// names.insert(set.spawn(async {}).id(), "mailer");
    /// names.insert(set.spawn(async { panic!("disk full") }).id(), "indexer");
    ///
    /// while let Some(result) = set.join_next_with_id().await {
    ///     match result {
    ///         Ok((id, ())) => assert_eq!(names[&id], "mailer"),
    ///         Err(error) => assert_eq!(names[&error.id()], "indexer"),
    ///     }
    /// }
    /// # });
    /// ```
    #[track_caller]
    pub fn join_next_with_id(
        &mut self,
    ) -> impl Future<Output = Option<Result<(Id, T), JoinError>>> {
        let site = Site::here();
        async move { poll_fn(|cx| self.poll_next(cx, Kind::JoinNext, site)).await }
    }

    /// The result of a task that has ended, if there is one.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::task::{JoinSet, yield_now};
    ///
    /// # filch::runtime::LocalRuntime::new().unwrap().block_on(async {
    /// // This runs on a `LocalRuntime`, which has one thread.
    /// let mut set = JoinSet::new();
    /// set.spawn(async { 1 });
    /// assert!(set.try_join_next().is_none(), "the task has had no turn yet");
    ///
    /// yield_now().await;
    /// assert_eq!(set.try_join_next().unwrap()?, 1);
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub fn try_join_next(&mut self) -> Option<Result<T, JoinError>> {
        self.try_join_next_with_id().map(without_id)
    }

    /// Like [`try_join_next`](Self::try_join_next), with the task's id.
    pub fn try_join_next_with_id(&mut self) -> Option<Result<(Id, T), JoinError>> {
        let key = self.inbox.lock().pop()?;
        Some(self.take_result(key))
    }

    fn take_result(&mut self, key: u64) -> Result<(Id, T), JoinError> {
        let mut task = self.tasks.remove(key).expect("a task reports its end once");
        let Poll::Ready(result) = task.poll_result(Waker::noop()) else {
            unreachable!("only a task that has ended reports it")
        };
        result.map(|output| (task.id(), output))
    }

    /// The polling form of [`join_next`](Self::join_next). Only the last waker is woken.
    #[track_caller]
    pub fn poll_join_next(&mut self, cx: &mut Context<'_>) -> Poll<Option<Result<T, JoinError>>> {
        self.poll_join_next_with_id(cx)
            .map(|next| next.map(without_id))
    }

    /// The polling form of [`join_next_with_id`](Self::join_next_with_id).
    #[track_caller]
    pub fn poll_join_next_with_id(
        &mut self,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<(Id, T), JoinError>>> {
        self.poll_next(cx, Kind::JoinNext, Site::here())
    }

    /// `kind` is that of a join if the caller will wait for every task.
    fn poll_next(
        &mut self,
        cx: &mut Context<'_>,
        kind: Kind,
        site: Site,
    ) -> Poll<Option<Result<(Id, T), JoinError>>> {
        if self.is_empty() {
            return Poll::Ready(None);
        }
        // As in Tokio, the waker is left even if there is a result, and only a result needs budget.
        let is_allowed = budget::allows(cx.waker());
        // The old waker's destructor may end a task. It runs last, so that this poll's answer is as of its start.
        let _replaced;
        let mut inbox = self.inbox.lock();
        if !(inbox.joiner.as_ref()).is_some_and(|joiner| joiner.will_wake(cx.waker())) {
            // A waker's own code runs outside the lock.
            drop(inbox);
            let waker = cx.waker().clone();
            inbox = self.inbox.lock();
            _replaced = inbox.joiner.replace(waker);
        }
        if inbox.ended.is_empty() {
            drop(inbox);
            let kind = if self.len() == 1 { Kind::Join } else { kind };
            let first = self.tasks.oldest_nearby();
            let subject = first.map_or(0, |task| filch_core::id::number(task.id()));
            waits::note(kind, site, subject, Age::Continued, cx.waker());
            return Poll::Pending;
        }
        let key = is_allowed.then(|| inbox.pop()).flatten();
        drop(inbox);
        let Some(key) = key else {
            budget::refuse(cx.waker());
            return Poll::Pending;
        };
        budget::spend();
        Poll::Ready(Some(self.take_result(key)))
    }

    /// Waits for every task, and returns their outputs in the order in which they ended.
    ///
    /// # Panics
    ///
    /// If a task panicked, this panics with the same payload. It also panics if a task was
    /// cancelled. The other tasks are then aborted.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future aborts the tasks, and loses the outputs so far.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::task::JoinSet;
    /// use filch::time::{Duration, sleep};
    ///
    /// # #[cfg(feature = "sim")]
    /// # filch::runtime::LocalRuntime::new().unwrap().block_on(async {
    /// # filch::time::pause();
    /// // The clock is paused, so times are exact.
    /// let naps = [30, 10, 20].map(|seconds| async move {
    ///     sleep(Duration::from_secs(seconds)).await;
    ///     seconds
    /// });
    /// assert_eq!(JoinSet::from_iter(naps).join_all().await, [10, 20, 30]);
    /// # });
    /// ```
    #[track_caller]
    pub fn join_all(self) -> impl Future<Output = Vec<T>> {
        self.join_all_at(Site::here())
    }

    async fn join_all_at(mut self, site: Site) -> Vec<T> {
        let mut outputs = Vec::with_capacity(self.len());
        while let Some(result) = poll_fn(|cx| self.poll_next(cx, Kind::Join, site)).await {
            match without_id(result).map_err(JoinError::try_into_panic) {
                Ok(output) => outputs.push(output),
                Err(Ok(payload)) => panic::resume_unwind(payload),
                Err(Err(cancelled)) => panic!("{cancelled}"),
            }
        }
        outputs
    }

    /// Aborts every task and waits for them all to end. Outputs and panics are discarded.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, the tasks that were not waited for stay in the set, aborted.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::future::pending;
    /// use std::sync::Arc;
    /// use filch::io::AsyncWriteExt;
    /// use filch::task::JoinSet;
    ///
    /// # filch::block_on(async {
    /// let pool = Arc::new("connections");
    /// let mut set = JoinSet::new();
    /// let shared = pool.clone();
    /// set.spawn(async move {
    ///     let _shared = shared;
    ///     pending::<()>().await;
    /// });
    ///
    /// set.shutdown().await;
    /// assert!(Arc::into_inner(pool).is_some(), "no task holds it any more");
    /// # });
    /// ```
    pub async fn shutdown(&mut self) {
        self.abort_all();
        while self.join_next().await.is_some() {}
    }

    fn insert(&mut self, task: JoinHandle<T>) -> AbortHandle {
        let abort = task.abort_handle();
        let (key, task) = self.tasks.push(task);
        let waker = Waker::from(Arc::new(EndWaker {
            key,
            inbox: self.inbox.clone(),
        }));
        if task.0.poll_finished(&waker).is_ready() {
            waker.wake();
        }
        abort
    }
}

fn without_id<T>(result: Result<(Id, T), JoinError>) -> Result<T, JoinError> {
    result.map(|(_, output)| output)
}

impl Wake for EndWaker {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        let mut inbox = self.inbox.lock();
        inbox.ended.push_back(self.key);
        let joiner = mem::take(&mut inbox.joiner);
        drop(inbox);
        if let Some(joiner) = joiner {
            unwind::wake(joiner);
        }
    }
}

// No panic leaves the set half changed.
impl<T> panic::UnwindSafe for JoinSet<T> {}
impl<T> panic::RefUnwindSafe for JoinSet<T> {}

impl<T> Drop for JoinSet<T> {
    fn drop(&mut self) {
        self.abort_all();
    }
}

impl<T> Default for JoinSet<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> fmt::Debug for JoinSet<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JoinSet").field("len", &self.len()).finish()
    }
}

impl<T: Send + 'static, F: Future<Output = T> + Send + 'static> Extend<F> for JoinSet<T> {
    #[track_caller]
    fn extend<I: IntoIterator<Item = F>>(&mut self, tasks: I) {
        for task in tasks {
            self.spawn(task);
        }
    }
}

impl<T: Send + 'static, F: Future<Output = T> + Send + 'static> FromIterator<F> for JoinSet<T> {
    #[track_caller]
    fn from_iter<I: IntoIterator<Item = F>>(tasks: I) -> Self {
        let mut set = Self::new();
        set.extend(tasks);
        set
    }
}
