//! The speed of the simulator.

use super::Workload;
#[cfg(feature = "sim")]
use crate::runtime::Kind;

pub(crate) const ALL: &[Workload] = &[
    Workload::new(
        "sim_seeds",
        "seeds a second",
        5_000,
        &[
            #[cfg(feature = "sim")]
            (Kind::Filch, simulated::seeds),
        ],
    ),
    Workload::new(
        "sim_year",
        "ms per year of hourly timers",
        10,
        &[
            #[cfg(feature = "sim")]
            (Kind::Filch, simulated::years),
        ],
    ),
];

#[cfg(feature = "sim")]
mod simulated {
    use filch::sync::mpsc;
    use filch::time::{Duration, Instant, sleep};
    use filch::{sim, task};

    use crate::meter::Sample;
    use crate::runtime::Filch;
    use crate::workload::driver::HOUR;
    use crate::workload::{Setup, sum_of_tasks};

    /// Tries `size` seeds on a test whose ten tasks yield, sleep and send over one channel.
    pub(super) fn seeds(setup: Setup) -> Sample {
        let test = || async {
            let (sender, mut receiver) = mpsc::channel(2);
            let senders = task::spawn(sum_of_tasks::<Filch, _>(10, move |number| {
                let sender = sender.clone();
                async move {
                    task::yield_now().await;
                    sleep(Duration::from_millis(sim::random() % 10)).await;
                    sender.send(number).await.unwrap();
                    number
                }
            }));
            let mut received = 0;
            for _ in 0..10 {
                received += receiver.recv().await.unwrap();
            }
            assert_eq!(received, senders.await.unwrap());
        };
        let sample = Sample::time(setup.size, || {
            sim::explore(0..setup.size as u64, test).unwrap()
        });
        Sample {
            figure: 1e9 / sample.figure,
            ..sample
        }
    }

    /// Sleeps through `size` years, an hour at a time.
    pub(super) fn years(setup: Setup) -> Sample {
        let hours = setup.size as u32 * 365 * 24;
        let sleeper = async {
            let start = Instant::now();
            for _ in 0..hours {
                sleep(HOUR).await;
            }
            start.elapsed()
        };
        let sample = Sample::time(setup.size, || {
            assert_eq!(sim::run(0, sleeper).unwrap(), HOUR * hours)
        });
        Sample {
            figure: sample.figure / 1e6,
            ..sample
        }
    }
}
