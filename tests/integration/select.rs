//! `select!`, and the macros that are re-exported beside it.
#![forbid(unsafe_code)]

use std::cell::RefCell;
use std::collections::HashSet;
use std::future::{Ready, pending, ready};

use filch::select;
use filch::task::{coop, yield_now};

use crate::support::{finishes, on_drop, runtime};

/// Which of three ready branches wins, `rounds` times over.
async fn winners(rounds: usize) -> Vec<usize> {
    let mut winners = Vec::new();
    for _ in 0..rounds {
        winners.push(select! {
            () = ready(()) => 0,
            #[cfg(false)]
            () = missing() => missing(),
            () = ready(()) => 1,
            #[cfg(true)]
            () = ready(()) => 2,
        });
    }
    winners
}

#[filch::test]
async fn ready_branches_win_equally_often() {
    let winners = winners(30_000).await;
    for branch in 0..3 {
        let wins = winners.iter().filter(|&&winner| winner == branch).count();
        // Twelve standard deviations either way.
        assert!((9_000..11_000).contains(&wins), "branch {branch}: {wins}");
    }
}

#[test]
fn in_a_simulation_the_seed_picks_the_winner() {
    let run = |seed| filch::sim::run(seed, winners(40)).unwrap();
    assert!((0..20).all(|seed| run(seed) == run(seed)));
    assert_eq!((0..20).map(run).collect::<HashSet<_>>().len(), 20);
}

#[filch::test]
async fn biased_polls_from_the_top() {
    for _ in 0..100 {
        let winner = select! {
            biased;
            () = pending() => 0,
            () = ready(()) => 1,
            () = ready(()) => 2,
        };
        assert_eq!(winner, 1);
    }
}

#[filch::test]
async fn the_steps_happen_in_the_documented_order() {
    let log = &RefCell::new(Vec::new());
    let note = |event: &'static str, value| {
        log.borrow_mut().push(event);
        value
    };
    let make = |made, polled, dropped| {
        note(made, true);
        let guard = on_drop(move || log.borrow_mut().push(dropped));
        async move {
            let _guard = guard;
            note(polled, true);
            pending::<()>().await;
        }
    };
    select! {
        biased;
        () = make("make a", "poll a", "drop a"), if note("check a", false) => {}
        () = make("make b", "poll b", "drop b"), if note("check b", true) => {}
        () = ready(()) => log.borrow_mut().push("handle"),
    }
    assert_eq!(
        *log.borrow(),
        [
            "check a", "check b", "make a", "make b", "poll b", "drop a", "drop b", "handle"
        ]
    );
}

#[filch::test]
async fn an_output_that_does_not_match_disables_its_branch() {
    let winner = select! {
        // Polling this again would panic.
        Some(()) = ready(None) => "first",
        () = yield_now() => "second",
        else => "else",
    };
    assert_eq!(winner, "second");
}

#[filch::test]
async fn else_runs_once_every_branch_is_disabled() {
    let winner = select! {
        Some(()) = async { yield_now().await; None } => "first",
        () = ready(()), if false => "second",
        else => "else"
    };
    assert_eq!(winner, "else");
    assert_eq!(select! { else => 1 }, 1);
    assert_eq!(select! { #[cfg(false)] () = missing() => 1, else => 2 }, 2);
}

#[filch::test]
#[should_panic(expected = "no `else` branch")]
async fn without_else_that_is_a_panic() {
    select! { () = ready(()), if false => {} }
}

#[filch::test]
async fn patterns_bind_as_in_a_match() {
    struct Pair {
        left: String,
        right: String,
    }
    let text = || String::from("a");
    let pair = Pair {
        left: text(),
        right: text(),
    };
    select! {
        Some(Pair { mut left, ref mut right }) = ready(Some(pair)) => {
            left.push('b');
            right.push('c');
            assert_eq!(left + right, "abac");
        }
    }
    assert_eq!(
        select! { Some(ref it) = ready(Some(text())) => it.len() },
        1
    );
    assert_eq!(select! { Ok(it) | Err(it) = ready(Err(text())) => it }, "a");
    assert_eq!(select! { Some(&n @ 1..) = ready(Some(&4)) => n }, 4);
    let mut numbers = [5, 6];
    assert_eq!(select! { &mut [n, ..] = ready(&mut numbers) => n }, 5);
}

#[filch::test]
async fn a_handler_may_use_what_the_futures_borrowed_and_leave_early() -> Result<(), &'static str> {
    // These are the names that the expansion uses.
    let (mut output, cx, selected, future_0) = (0, 1, 2, 3);
    loop {
        select! {
            () = async { output += cx }, if output < future_0 => {
                output += selected;
                yield_now().await;
                continue;
            }
            else => break,
        }
    }
    assert_eq!(
        select! { result = ready(Ok::<_, &str>(output)) => result? },
        3
    );
    Ok(())
}

#[filch::test]
async fn a_branch_may_be_anything_that_can_be_awaited() {
    struct Request;
    impl IntoFuture for Request {
        type Output = u8;
        type IntoFuture = Ready<u8>;
        fn into_future(self) -> Ready<u8> {
            ready(7)
        }
    }
    assert_eq!(
        select! { n = Request => select! { m = &mut ready(n) => m } },
        7
    );
}

#[filch::test]
async fn fragments_of_an_enclosing_macro_keep_their_grouping() {
    macro_rules! double_unless {
        ($condition:expr, $pattern:pat, $value:expr, $otherwise:block) => {
            select! {
                $pattern = ready(1), if !$condition => $value * 2,
                0 = ready(1) => $otherwise
                else => $otherwise
            }
        };
    }
    let (yes, no) = (true, false);
    assert_eq!(double_unless!(yes && no, n, n + 1, { 0 }), 4);
}

#[test]
fn a_spent_budget_yields_even_if_a_branch_is_always_ready() {
    finishes(|| {
        let runtime = runtime(1);
        let task = runtime.spawn(async {
            let mut other = filch::spawn(async {});
            loop {
                while futures::FutureExt::now_or_never(coop::consume_budget()).is_some() {}
                select! {
                    biased;
                    joined = &mut other => break joined,
                    () = ready(()) => {}
                }
            }
        });
        runtime.block_on(task).unwrap().unwrap();
    });
}

#[test]
fn each_future_is_stored_once() {
    async fn large() {
        let bytes = [0_u8; 4096];
        yield_now().await;
        std::hint::black_box(&bytes);
    }
    let both = async {
        select! { () = large() => {} () = large() => {} }
    };
    assert!(size_of_val(&both) < 2 * size_of_val(&large()) + 256);
}

#[filch::test]
async fn join_try_join_and_pin_work() {
    assert_eq!(filch::join!(yield_now(), ready(1)), ((), 1));
    assert_eq!(filch::join!(biased; ready(1), ready(2)), (1, 2));
    let never = pending::<Result<(), _>>;
    assert_eq!(filch::try_join!(never(), ready(Err::<(), _>(1))), Err(1));
    let errors = [1, 2].map(Err::<(), _>);
    assert_eq!(
        filch::try_join!(biased; ready(errors[0]), ready(errors[1])),
        Err(1)
    );

    let first = async { 1 };
    filch::pin!(first);
    filch::pin! { let second = async { 2 }; }
    assert_eq!(first.as_mut().await + second.as_mut().await, 3);
}

#[filch::test]
async fn a_ready_branch_is_never_refused_the_unit_that_select_spends() {
    for _ in 0..1000 {
        select! {
            biased;
            () = coop::consume_budget() => {}
            () = ready(()) => panic!("the first branch was ready"),
        }
    }
}

#[filch::test]
async fn an_output_whose_type_nothing_names_compiles() {
    let answer = select! {
        _ = pending() => 0,
        () = ready(()) => 42,
    };
    assert_eq!(answer, 42);
}
