//! The programs, and how they are made and printed.

use std::fmt;

use proptest::collection::vec;
use proptest::prelude::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Flavor {
    /// A current-thread runtime with a paused clock.
    OneThread,
    /// Two workers. Its programs have only steps whose results do not depend on the order of tasks.
    Pool,
}

#[derive(Clone, Debug)]
pub(super) struct Program {
    pub(super) flavor: Flavor,
    pub(super) event_interval: Option<u32>,
    /// A task that is spawned from outside, before `block_on`.
    pub(super) early: Vec<Step>,
    pub(super) main: Vec<Step>,
}

/// Times are in ticks. There are two of each channel that is given by a `bool`.
#[derive(Clone, Debug)]
pub(super) enum Step {
    Yield,
    /// Wakes its own task, and is pending once.
    WakeSelf,
    SpendBudget(u8),
    Sleep(u8),
    Advance(u8),
    Interval {
        period: u8,
        ticks: u8,
    },
    Send(bool),
    TrySend(bool),
    Receive(bool),
    /// Sends a request with a oneshot channel for the answer, which whoever receives it gives.
    Ask(bool),
    Broadcast,
    ReceiveBroadcast,
    SetWatch,
    AwaitWatch,
    NotifyOne,
    NotifyWaiters,
    Notified,
    Barrier,
    WritePipe(u8),
    ReadPipe(u8),
    /// These act on the task's oldest child.
    Join,
    Abort,
    Detach,
    JoinNextOfSet,
    BlockingJob,
    /// Gives the task a value whose destructor starts a blocking job.
    CleanUpOnDrop,
    /// Spawns a task that only shutdown ends.
    SpawnEndless,
    File(bool, Vec<FileStep>),
    Nested(Nest, Vec<Step>),
    Select(Vec<Step>, Vec<Step>),
    Both(Vec<Step>, Vec<Step>),
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Nest {
    Spawn,
    SpawnInSet,
    Repeat(u8),
    Timeout(u8),
    Lock,
    Read,
    Write,
    Acquire(u32),
}

#[derive(Clone, Copy, Debug)]
pub(super) enum FileStep {
    Write {
        bytes: usize,
        times: u8,
    },
    Flush,
    Read(usize),
    Seek(u64),
    SetLen(u64),
    ReadWhole,
    Metadata,
    /// With `io::copy`, to another file, through a pipe of this size.
    Copy(usize),
}

impl Program {
    pub(super) fn any(flavor: Flavor) -> impl Strategy<Value = Program> {
        let step = match flavor {
            Flavor::OneThread => any_step(),
            Flavor::Pool => step_with_one_outcome(),
        };
        let event_interval = prop::option::weighted(0.3, 1..6u32);
        (event_interval, vec(step.clone(), 0..3), vec(step, 0..14)).prop_map(
            move |(event_interval, early, main)| Program {
                flavor,
                event_interval,
                early,
                main,
            },
        )
    }
}

fn any_step() -> BoxedStrategy<Step> {
    use Step::*;
    let plain = vec![
        Yield,
        WakeSelf,
        Broadcast,
        ReceiveBroadcast,
        SetWatch,
        AwaitWatch,
        NotifyOne,
        NotifyWaiters,
        Notified,
        Barrier,
        Join,
        Abort,
        Detach,
        JoinNextOfSet,
        CleanUpOnDrop,
        SpawnEndless,
    ];
    let on_a_channel =
        prop::sample::select(vec![Send as fn(_) -> _, TrySend, Receive, Receive, Ask]);
    let leaf = prop_oneof![
        8 => Just(Yield),
        32 => prop::sample::select(plain),
        16 => (on_a_channel, any::<bool>()).prop_map(|(step, which)| step(which)),
        10 => (0..4u8).prop_map(Sleep),
        2 => (1..4u8).prop_map(Advance),
        2 => (1..3u8, 1..4u8).prop_map(|(period, ticks)| Interval { period, ticks }),
        4 => (120..130u8).prop_map(SpendBudget),
        2 => (1..40u8).prop_map(WritePipe),
        2 => (1..40u8).prop_map(ReadPipe),
        1 => Just(BlockingJob),
        1 => file_step(),
    ];
    let nest = prop_oneof![
        10 => Just(Nest::Spawn),
        2 => Just(Nest::SpawnInSet),
        2 => prop::sample::select(vec![2, 3, 70]).prop_map(Nest::Repeat),
        3 => (0..5u8).prop_map(Nest::Timeout),
        3 => prop::sample::select(vec![Nest::Lock, Nest::Read, Nest::Write]),
        1 => (1..4u32).prop_map(Nest::Acquire),
    ];
    let with_nests = move |inner: BoxedStrategy<Step>| {
        let body = || vec(inner.clone(), 0..5);
        prop_oneof![
            10 => (nest.clone(), body()).prop_map(|(nest, body)| Nested(nest, body)),
            1 => (body(), body()).prop_map(|(a, b)| Select(a, b)),
            1 => (body(), body()).prop_map(|(a, b)| Both(a, b)),
        ]
    };
    leaf.prop_recursive(3, 40, 3, with_nests).boxed()
}

fn step_with_one_outcome() -> BoxedStrategy<Step> {
    use Step::*;
    let plain = vec![
        Yield,
        WakeSelf,
        Sleep(1),
        SpendBudget(200),
        Join,
        Detach,
        BlockingJob,
        SpawnEndless,
    ];
    let locks = prop::sample::select(vec![Nest::Lock, Nest::Read, Nest::Write, Nest::Acquire(2)]);
    let leaf = prop_oneof![
        8 => prop::sample::select(plain),
        2 => locks.prop_map(|lock| Nested(lock, vec![Yield])),
        2 => file_step(),
    ];
    let with_nests = |inner: BoxedStrategy<Step>| {
        let nest = prop::sample::select(vec![Nest::Spawn, Nest::Spawn, Nest::Repeat(2)]);
        (nest, vec(inner, 0..5)).prop_map(|(nest, body)| Nested(nest, body))
    };
    leaf.prop_recursive(3, 30, 3, with_nests).boxed()
}

fn file_step() -> impl Strategy<Value = Step> {
    use FileStep::*;
    let size = || prop_oneof![4 => 1..200usize, 2 => 4000..20_000usize, 1 => 200_000..400_000usize];
    let step = prop_oneof![
        4 => (size(), 1..4u8).prop_map(|(bytes, times)| Write { bytes, times }),
        1 => (1..200usize, 50..250u8).prop_map(|(bytes, times)| Write { bytes, times }),
        3 => size().prop_map(Read),
        2 => size().prop_map(|to| Seek(to as u64 / 2)),
        1 => size().prop_map(|to| SetLen(to as u64)),
        1 => size().prop_map(|size| Copy(size.max(2000))),
        3 => prop::sample::select(vec![Flush, ReadWhole, Metadata]),
    ];
    (any::<bool>(), vec(step, 1..7)).prop_map(|(which, steps)| Step::File(which, steps))
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "{:?}, event_interval {:?}",
            self.flavor, self.event_interval
        )?;
        write_block(f, 0, "early", &self.early)?;
        write_block(f, 0, "main", &self.main)
    }
}

fn write_block(
    f: &mut fmt::Formatter<'_>,
    indent: usize,
    title: &str,
    steps: &[Step],
) -> fmt::Result {
    writeln!(f, "{:indent$}{title} {{", "")?;
    let inner = indent + 4;
    for step in steps {
        match step {
            Step::Nested(nest, body) => write_block(f, inner, &format!("{nest:?}"), body)?,
            Step::Select(a, b) => {
                write_block(f, inner, "Select", a).and(write_block(f, inner, "or", b))?
            }
            Step::Both(a, b) => {
                write_block(f, inner, "Both", a).and(write_block(f, inner, "and", b))?
            }
            _ => writeln!(f, "{:inner$}{step:?}", "")?,
        }
    }
    writeln!(f, "{:indent$}}}", "")
}
