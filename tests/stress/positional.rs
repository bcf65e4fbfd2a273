//! A step in which several tasks read and write one file at offsets, and drop some of their futures.

use std::os::unix::fs::OpenOptionsExt;
use std::sync::Arc;

use fastrand::Rng;
use filch::fs::{File, FileExt};
use filch::io;
use futures::FutureExt;

use crate::io::descriptors;
use crate::ledger::{Kind, probe};
use crate::program::Program;

const BLOCK: usize = 4096;

/// A trip to the device takes about as long as this many tasks.
const FUEL_PER_WRITE: usize = 50;

pub(crate) async fn file(program: &mut Program, fuel: usize) -> Option<()> {
    let permit = descriptors(program)?;
    let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    let mut options = std::fs::File::options();
    // With the flag, every transfer is aligned and waits for the device. Some file systems refuse it.
    let flags = if program.rng.u8(..4) > 0 {
        libc::O_DIRECT
    } else {
        0
    };
    let file = options
        .read(true)
        .write(true)
        .custom_flags(flags)
        .open(path)
        .ok()?;
    let shared = Arc::new((File::from_std(file), permit));

    let count = program.up_to(fuel.div_ceil(FUEL_PER_WRITE).min(16));
    let start = |number| {
        let (shared, rng) = (shared.clone(), program.rng.fork());
        filch::spawn(probe(Kind::Future, async move {
            write_and_read(&shared.0, (number * BLOCK) as u64, rng).await
        }))
    };
    for task in Vec::from_iter((0..count).map(start)) {
        let round = &program.round;
        round.unless_closing(round.output(task.await)?)?;
    }
    Some(())
}

/// Whatever was dropped before it, the last write must be what a read finds.
async fn write_and_read(file: &File, offset: u64, mut rng: Rng) -> io::Result<()> {
    let (mut written, mut read) = (vec![0; BLOCK], vec![0; BLOCK]);
    if rng.bool() {
        file.write_at(&written, offset).now_or_never().transpose()?;
    }
    rng.fill(&mut written);
    file.write_all_at(&written, offset).await?;
    if rng.bool() {
        file.read_at(&mut read, offset).now_or_never().transpose()?;
    }
    let skipped = rng.usize(..BLOCK);
    (file.read_exact_at(&mut read[skipped..], offset + skipped as u64)).await?;
    assert!(
        read[skipped..] == written[skipped..],
        "a block has other bytes than were written"
    );
    Ok(())
}
