//! console-subscriber serves what tokio-console shows, to a client that reads it as the console does.

use std::collections::HashMap;
use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::{Duration, Instant};

use console_api::field::{Name, Value};
use console_api::instrument::instrument_client::InstrumentClient;
use console_api::instrument::{InstrumentRequest, Update};
use console_api::{Field, resources, tasks};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::{Mutex, Notify, Semaphore, broadcast, mpsc, oneshot, watch};
use tokio::task;

const MESSAGES: u64 = 5;

/// All that the client has been told, by the ids of the spans.
#[derive(Debug, Default)]
struct View {
    tasks: HashMap<u64, tasks::Task>,
    task_stats: HashMap<u64, tasks::Stats>,
    resources: HashMap<u64, resources::Resource>,
    resource_stats: HashMap<u64, resources::Stats>,
    poll_ops: Vec<resources::PollOp>,
}

impl View {
    fn apply(&mut self, update: Update) {
        let tasks = update.task_update.unwrap_or_default();
        let new = tasks.new_tasks.into_iter();
        self.tasks.extend(new.map(|it| (it.id.unwrap().id, it)));
        self.task_stats.extend(tasks.stats_update);
        let resources = update.resource_update.unwrap_or_default();
        let new = resources.new_resources.into_iter();
        self.resources.extend(new.map(|it| (it.id.unwrap().id, it)));
        self.resource_stats.extend(resources.stats_update);
        self.poll_ops.extend(resources.new_poll_ops);
    }

    fn task(&self, name: &str) -> Option<(u64, &tasks::Task, &tasks::Stats)> {
        let mut tasks = self.tasks.iter();
        let (&id, task) = tasks.find(|(_, task)| text(&task.fields, "task.name") == name)?;
        Some((id, task, self.task_stats.get(&id)?))
    }

    /// Whether the task has been polled this often, and is not being polled now.
    fn has_polled(&self, name: &str, times: u64) -> bool {
        let polls = self.task(name).and_then(|(.., stats)| stats.poll_stats);
        polls.is_some_and(|polls| {
            let (started, ended) = (polls.last_poll_started, polls.last_poll_ended);
            polls.polls >= times
                && ended.map(|it| (it.seconds, it.nanos))
                    >= started.map(|it| (it.seconds, it.nanos))
        })
    }

    /// Whether the task has been pending on the resource of this kind that this line made.
    fn has_waited(&self, task: &str, kind: &str, line: u32) -> bool {
        let (Some((task, ..)), Some((resource, _))) = (self.task(task), self.resource(kind, line))
        else {
            return false;
        };
        self.poll_ops.iter().any(|op| {
            let ids = [op.task_id, op.resource_id].map(|id| id.map(|it| it.id));
            !op.is_ready && ids == [Some(task), Some(resource)]
        })
    }

    fn resource(&self, kind: &str, line: u32) -> Option<(u64, Vec<Field>)> {
        let (id, _) = self.resources.iter().find(|(_, resource)| {
            let location = resource.location.clone().unwrap_or_default();
            resource.concrete_type == kind
                && (location.file.as_deref(), location.line) == (Some(file!()), Some(line))
        })?;
        let attributes = self.resource_stats.get(id)?.attributes.iter();
        Some((*id, attributes.filter_map(|it| it.field.clone()).collect()))
    }
}

fn text(fields: &[Field], name: &str) -> String {
    let field = (fields.iter()).find(|it| it.name == Some(Name::StrName(name.to_owned())));
    match field.and_then(|field| field.value.clone()) {
        Some(Value::DebugVal(text) | Value::StrVal(text)) => text,
        Some(value) => value.to_string(),
        None => String::new(),
    }
}

/// Subscribes, then runs `load`, and reads updates until `is_complete`. The polls of resources are sent only to
/// clients that are there at the time.
async fn observe<T>(
    address: SocketAddr,
    load: impl Future<Output = T>,
    is_complete: impl Fn(&View, &T) -> bool,
) -> (View, T) {
    let deadline = Instant::now() + Duration::from_secs(60);
    let mut client = loop {
        match InstrumentClient::connect(format!("http://{address}")).await {
            Ok(client) => break client,
            Err(error) => assert!(Instant::now() < deadline, "{error}"),
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    };
    let updates = client.watch_updates(InstrumentRequest {}).await.unwrap();
    let (mut updates, mut view) = (updates.into_inner(), View::default());
    view.apply(updates.message().await.unwrap().unwrap());
    let output = load.await;
    while !is_complete(&view, &output) {
        assert!(Instant::now() < deadline, "something is missing: {view:#?}");
        view.apply(updates.message().await.unwrap().unwrap());
    }
    (view, output)
}

/// Spawns a task that waits for good in each way that keeps its waker somewhere else, and returns their names.
async fn spawn_waiters(lock: Arc<Mutex<()>>) -> Vec<&'static str> {
    let mut names = Vec::new();
    macro_rules! waiters {
        ($($name:literal => $wait:expr,)*) => {$(
            names.push($name);
            task::Builder::new().name($name).spawn(async move { _ = $wait.await }).unwrap();
        )*};
    }
    let (_a, oneshot) = oneshot::channel::<()>();
    let (_b, mut mpsc) = mpsc::channel::<()>(1);
    let (_c, mut broadcast) = broadcast::channel::<()>(1);
    let (_d, mut watch) = watch::channel(());
    // The process ends with the test, and until then nothing may close the channels.
    std::mem::forget((_a, _b, _c, _d));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (notify, semaphore) = (Notify::new(), Semaphore::new(0));
    waiters! {
        "on oneshot" => oneshot,
        "on mpsc" => mpsc.recv(),
        "on broadcast" => broadcast.recv(),
        "on watch" => watch.changed(),
        "on notify" => notify.notified(),
        "on semaphore" => semaphore.acquire(),
        "on lock" => lock.lock(),
        "on socket" => listener.accept(),
        "on join" => tokio::spawn(tokio::time::sleep(Duration::from_secs(3600))),
    }
    names
}

#[test]
fn a_client_sees_tasks_jobs_wakers_and_resources() {
    let address = TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    console_subscriber::ConsoleLayer::builder()
        .server_addr(address)
        .publish_interval(Duration::from_millis(50))
        .init();

    // On one thread, the numbers of polls and wakes are exact.
    let one_thread = Builder::new_current_thread().enable_all().build().unwrap();
    let (sender, mut receiver) = mpsc::channel(1);
    let consume = async move { while receiver.recv().await.is_some() {} };
    let builder = task::Builder::new().name("consumer");
    let (consumer, spawn_line) = (builder.spawn_on(consume, one_thread.handle()), line!());
    one_thread.block_on(async {
        for _ in 0..MESSAGES {
            task::yield_now().await;
            sender.send(()).await.unwrap();
        }
        task::yield_now().await;
    });

    let pool = Runtime::new().unwrap();
    let (lock, lock_line) = (Arc::new(Mutex::new(())), line!());
    let _held = lock.try_lock().unwrap();
    let load = async {
        let waiters = spawn_waiters(lock.clone()).await;
        let (sleep, sleep_line) = (tokio::time::sleep(Duration::from_secs(90)), line!());
        let named = |name| task::Builder::new().name(name);
        named("sleeper").spawn(sleep).unwrap();
        named("lost").spawn(std::future::pending::<()>()).unwrap();
        named("job").spawn_blocking(|| {}).unwrap().await.unwrap();
        (waiters, sleep_line)
    };
    let (view, (waiters, sleep_line)) =
        pool.block_on(observe(address, load, |view, (waiters, sleep_line)| {
            let mut names = waiters.iter().chain(&["sleeper", "lost"]);
            names.all(|name| view.has_polled(name, 1))
                && view.has_polled("consumer", MESSAGES + 1)
                && (view.task("job")).is_some_and(|(.., stats)| stats.dropped_at.is_some())
                && view.has_waited("on lock", "Mutex", lock_line)
                && view.has_waited("sleeper", "Sleep", *sleep_line)
        }));

    // The console says "lost waker" of an idle task whose clones and drops are equal.
    let wakers = |name| {
        view.task(name)
            .map(|(.., it)| it.waker_clones - it.waker_drops)
    };
    for name in waiters.iter().chain(&["sleeper", "consumer"]) {
        assert_eq!(wakers(name), Some(1), "{name}");
    }
    assert_eq!(wakers("lost"), Some(0));

    let (_, task, stats) = view.task("consumer").unwrap();
    assert_eq!(text(&task.fields, "kind"), "task");
    assert_eq!(
        text(&task.fields, "task.id"),
        consumer.unwrap().id().to_string()
    );
    assert_eq!(task.location.as_ref().unwrap().line, Some(spawn_line));
    let polls = stats.poll_stats.unwrap().polls;
    assert_eq!(
        (polls, stats.wakes, stats.self_wakes),
        (MESSAGES + 1, MESSAGES, 0)
    );

    assert_eq!(
        text(&view.task("job").unwrap().1.fields, "kind"),
        "blocking"
    );
    let is_our_call = |task: &&tasks::Task| {
        let file = task.location.as_ref().and_then(|it| it.file.as_deref());
        text(&task.fields, "kind") == "block_on" && file == Some(file!())
    };
    assert_eq!(view.tasks.values().filter(is_our_call).count(), 2);

    let (_, attributes) = view.resource("Mutex", lock_line).unwrap();
    assert_eq!(text(&attributes, "locked"), "true");
    let (_, attributes) = view.resource("Sleep", sleep_line).unwrap();
    let millis: u64 = text(&attributes, "duration").parse().unwrap();
    assert!((30_000..=90_000).contains(&millis), "{millis}");
}
