//! A task-local value is seen by its own future and by nothing else.

use std::future::pending;
use std::panic::catch_unwind;
use std::pin::pin;
use std::sync::mpsc;

use filch::task::yield_now;
use futures::FutureExt;

use crate::support::on_drop;

filch::task_local! {
    /// Attributes and visibility are accepted.
    pub(crate) static NUMBER: usize;
    static TEXT: String;
}

#[filch::test(flavor = "multi_thread", worker_threads = 2)]
async fn each_task_keeps_its_value_wherever_it_is_polled() {
    let tasks = (0..100).map(|number| {
        filch::spawn(NUMBER.scope(number, async move {
            for _ in 0..100 {
                yield_now().await;
                assert_eq!(NUMBER.get(), number);
            }
        }))
    });
    futures::future::try_join_all(tasks).await.unwrap();
}

#[filch::test]
async fn a_spawned_task_does_not_inherit_it() {
    let child = async { filch::spawn(async { NUMBER.try_get() }).await.unwrap() };
    assert!(NUMBER.scope(1, child).await.is_err());
}

#[test]
fn a_panic_restores_the_enclosing_value() {
    NUMBER.sync_scope(1, || {
        assert!(catch_unwind(|| NUMBER.sync_scope(2, || panic!())).is_err());
        assert!(catch_unwind(|| NUMBER.scope(3, async { panic!() }).now_or_never()).is_err());
        assert_eq!(NUMBER.get(), 1);
    });
    assert!(catch_unwind(|| NUMBER.get()).is_err());
}

#[test]
fn a_cancelled_future_sees_it_in_its_destructors() {
    let (sender, seen) = mpsc::channel();
    let guard = on_drop(move || sender.send(NUMBER.try_get()).unwrap());
    let future = NUMBER.scope(5, async move {
        let _guard = guard;
        pending::<()>().await;
    });
    assert_eq!(future.now_or_never(), None);
    assert_eq!(seen.try_recv(), Ok(Ok(5)));
}

#[filch::test]
async fn the_value_can_be_taken_back() {
    let mut future = pin!(TEXT.scope("kept".into(), async { TEXT.with(String::len) }));
    assert_eq!(future.as_mut().await, 4);
    assert_eq!(future.as_mut().take_value().as_deref(), Some("kept"));
    assert_eq!(future.take_value(), None);
}

#[test]
#[should_panic(expected = "while `with` borrows it")]
fn a_borrowed_value_cannot_be_replaced() {
    NUMBER.sync_scope(1, || NUMBER.with(|_| NUMBER.sync_scope(2, || ())));
}
