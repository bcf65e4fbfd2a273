//! The threads that serve streams are few, and do not outlast their use. Each test counts those of its own process.

use std::io::{self, Read};
use std::os::fd::OwnedFd;

use filch::fs::File;
use filch::io::{AsyncReadExt, AsyncWriteExt};
use futures::FutureExt;

use crate::support::{in_child_process, runtime};

/// A thread that has been joined can still be listed for a moment, but has no memory any more.
fn threads() -> usize {
    let tasks = std::fs::read_dir("/proc/self/task").unwrap();
    let status =
        |task: io::Result<std::fs::DirEntry>| std::fs::read_to_string(task?.path().join("status"));
    (tasks.filter_map(|task| status(task).ok()))
        .filter(|status| status.contains("VmSize"))
        .count()
}

fn pipes(count: usize) -> Vec<(io::PipeReader, File)> {
    let as_file = |(reader, writer)| (reader, File::from(OwnedFd::from(writer)));
    (0..count)
        .map(|_| io::pipe().map(as_file).unwrap())
        .collect()
}

#[test]
fn a_byte_for_each_of_many_pipes_takes_a_few() {
    in_child_process(&[], || {
        let (runtime, mut pipes) = (runtime(1), pipes(400));
        let before = threads();
        runtime.block_on(async {
            for (_, writer) in &mut pipes {
                writer.write_all(b"!").await.unwrap();
            }
        });
        for (reader, _) in &mut pipes {
            reader.read_exact(&mut [0]).unwrap();
        }
        // On a loaded machine, one is added whenever all are preempted.
        assert!(threads() <= before + 20, "{} threads", threads());
    });
}

#[test]
fn full_pipes_hold_up_no_other() {
    in_child_process(&[], || {
        let (runtime, mut pipes, mut much) = (runtime(1), pipes(10), vec![0; 1 << 20]);
        for (_, writer) in &mut pipes {
            runtime.block_on(writer.write_all(&much)).unwrap();
        }
        for (reader, _) in pipes.iter_mut().rev() {
            reader.read_exact(&mut much).unwrap();
        }
    });
}

#[test]
fn none_is_left_when_a_runtime_has_been_dropped() {
    in_child_process(&[], || {
        let before = threads();
        for round in 0..50 {
            let (runtime, (silent, _far)) = (runtime(1), io::pipe().unwrap());
            let (_reader, mut writer) = pipes(1).remove(0);
            runtime.block_on(async {
                assert!(
                    File::from(OwnedFd::from(silent))
                        .read_u8()
                        .now_or_never()
                        .is_none()
                );
                assert_eq!(filch::io::stdin().read(&mut [0]).await.unwrap(), 0);
                filch::io::stdout().write_all(b".").await.unwrap();
                writer.write_all(b"!").await.unwrap();
                if round % 2 == 0 {
                    writer.flush().await.unwrap();
                }
            });
            drop(runtime);
            assert_eq!(threads(), before);
        }
    });
}
