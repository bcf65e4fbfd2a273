//! A dump names who reads a channel and who holds a semaphore's permits, and finds cycles through them.

use std::future::pending;
use std::sync::Arc;

use filch::spawn;
use filch::sync::{Semaphore, mpsc, oneshot};

use super::{assert_has, assert_possible, dump_of, find, leak, nest};

fn made_at(line: u32) -> String {
    format!("(channel made at {}:{line}:", file!())
}

#[test]
fn two_tasks_that_wait_for_room_on_each_others_channel_are_a_cycle_with_both_lines() {
    async fn relay(mut from: mpsc::Receiver<()>, to: mpsc::Sender<()>) {
        from.recv().await;
        filch::task::yield_now().await;
        while to.send(()).await.is_ok() {}
    }
    let ((to_one, ones), first) = (mpsc::channel(1), line!());
    let ((to_other, others), second) = (mpsc::channel(1), line!());
    // So that neither task ever waits to receive.
    [&to_one, &to_other]
        .iter()
        .for_each(|sender| sender.try_send(()).unwrap());
    let (dump, [one, other]) = dump_of(|| {
        [
            spawn(relay(ones, to_other)).id(),
            spawn(relay(others, to_one)).id(),
        ]
    });
    assert_possible(&dump, "receiver may have moved");
    assert_eq!(dump.possible_deadlocks(), [[one, other]]);
    let text = dump.to_string();
    for (place, channel, reader) in [(2, second, other), (4, first, one)] {
        let wait = text.lines().nth(place).unwrap();
        assert_has(wait, &made_at(channel));
        assert_has(wait, &format!("last read by task {reader}"));
    }
}

struct Ask(Option<oneshot::Sender<()>>);

/// Passes each message on to `next` as a question, and answers it when that has been answered.
async fn actor(mut mailbox: mpsc::UnboundedReceiver<Ask>, next: mpsc::UnboundedSender<Ask>) {
    while let Some(Ask(reply)) = mailbox.recv().await {
        let (asked, answer) = oneshot::channel();
        _ = next.send(Ask(Some(asked)));
        _ = answer.await;
        reply.map(|reply| reply.send(()));
    }
}

#[test]
fn an_actor_that_asks_itself_is_a_cycle_and_so_are_two_that_ask_each_other() {
    for actors in [1, 2] {
        let (channels, line) = ((0..actors).map(|_| mpsc::unbounded_channel()), line!());
        let (senders, mailboxes): (Vec<_>, Vec<_>) = channels.unzip();
        let (runtime, ids) = super::settled(|| {
            let nexts = senders.iter().cycle().skip(1).cloned();
            Vec::from_iter(
                mailboxes
                    .into_iter()
                    .zip(nexts)
                    .map(|(own, next)| spawn(actor(own, next)).id()),
            )
        });
        assert!(super::settle(&runtime).possible_deadlocks().is_empty());
        _ = senders[0].send(Ask(None));
        super::settle(&runtime);
        // Taking stacks polls each actor again, which must not lose what it has asked.
        std::thread::scope(|scope| {
            let handle = runtime.handle();
            let probing = scope.spawn(|| handle.dump_with_stacks(crate::support::PATIENCE));
            while !probing.is_finished() {
                super::settle(&runtime);
            }
        });
        let dump = super::settle(&runtime);
        assert_possible(&dump, "reply");
        assert_eq!(dump.possible_deadlocks(), [ids]);
        assert_has(dump.to_string().lines().nth(2).unwrap(), &made_at(line));
    }
}

#[test]
fn a_reply_that_another_task_is_working_on_is_no_cycle() {
    let (mailbox, mut requests) = mpsc::channel::<oneshot::Sender<()>>(1);
    let (dump, (server, client)) = dump_of(|| {
        let server = spawn(async move { nest(requests.recv(), pending::<()>()).await });
        let client = spawn(async move {
            let (reply, answer) = oneshot::channel();
            mailbox.send(reply).await.unwrap();
            answer.await
        });
        (server.id(), client.id())
    });
    assert!(dump.to_string().starts_with("2 tasks"), "{dump}");
    assert_has(
        &find(&dump, client).waits()[0].to_string(),
        &format!("last read by task {server}"),
    );
}

#[test]
fn a_semaphores_holders_are_named_until_their_permits_have_gone() {
    let pool = leak(Semaphore::new(4));
    let (dump, (holders, waiter, line)) = dump_of(|| {
        let parts = async {
            let mut permits = pool.try_acquire_many(2).unwrap();
            let (split, merged) = (permits.split(1), pool.acquire().await.unwrap());
            permits.merge(merged);
            drop(permits);
            split
        };
        spawn(async { pool.acquire().await.unwrap().forget() });
        let (whole, line) = (spawn(nest(pool.acquire_many(1), pending::<()>())), line!());
        pool.add_permits(1);
        let holders = [whole.id(), spawn(nest(parts, pending::<()>())).id()];
        (
            holders,
            spawn(nest(filch::task::yield_now(), pool.acquire_many(3))).id(),
            line,
        )
    });
    let (text, wait) = (dump.to_string(), find(&dump, waiter).waits()[0].to_string());
    assert_has(
        &wait,
        &format!("held by task {} (taken at {}:{line}:", holders[0], file!()),
    );
    assert_has(&wait, &format!("and task {} (taken", holders[1]));
    assert_eq!(wait.matches("task").count(), 2, "{wait}");
    assert_eq!(
        text.matches("others wait for what was taken at").count(),
        2,
        "{text}"
    );
    assert!(text.starts_with("3 tasks"), "{text}");
}

#[test]
fn permits_that_are_handed_to_new_tasks_point_to_them_and_make_no_cycle() {
    let pool = Arc::new(Semaphore::new(2));
    let (dump, acceptor) = dump_of(|| {
        spawn(async move {
            while let Ok(permit) = pool.clone().acquire_owned().await {
                spawn(nest(async { permit }, pending::<()>()));
            }
        })
    });
    let wait = find(&dump, acceptor.id()).waits()[0].to_string();
    assert!(dump.to_string().starts_with("3 tasks"), "{dump}");
    for child in &dump.tasks()[1..] {
        assert_has(&wait, &format!("or by task {}", child.id()));
    }
}

#[test]
fn holders_that_all_want_another_permit_are_a_possible_cycle() {
    let pool = leak(Semaphore::new(2));
    let (dump, _) = dump_of(|| [(); 2].map(|()| spawn(nest(pool.acquire(), pool.acquire()))));
    assert_possible(&dump, "may add permits");
}
