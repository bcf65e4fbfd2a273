//! A step that sends bytes between tasks through in-memory pipes, buffers and `copy` functions.

use filch::io::{self as io, AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, BufWriter};

use crate::ledger::{Kind, probe};
use crate::program::Program;

/// One task writes, one relays in both directions, one echoes, and this one reads it all back.
pub(crate) async fn echo(program: &mut Program, fuel: usize) -> Option<()> {
    let mut bytes = vec![0; program.up_to((fuel * 16).min(1 << 14))];
    program.rng.fill(&mut bytes);
    let mut size = || program.up_to(512);
    let ((near, mut relay_near), (mut relay_far, far)) = (io::duplex(size()), io::duplex(size()));
    let ((reader, writer), (mut echo_in, mut echo_out)) = (io::split(near), io::split(far));
    let mut reader = BufReader::with_capacity(size(), reader);
    let mut writer = BufWriter::with_capacity(size(), writer);
    let (piece, there, back, sent) = (size(), size(), size(), bytes.clone());

    let writing = filch::spawn(probe(Kind::Future, async move {
        for piece in sent.chunks(piece) {
            writer.write_all(piece).await?;
        }
        writer.shutdown().await
    }));
    let relaying = filch::spawn(probe(Kind::Future, async move {
        io::copy_bidirectional_with_sizes(&mut relay_near, &mut relay_far, there, back).await
    }));
    let echoing = filch::spawn(probe(Kind::Future, async move {
        io::copy(&mut echo_in, &mut echo_out).await
    }));

    // If this task is aborted, the writer's half keeps the pipe open with nobody to read it.
    let writing = filch::task::AbortOnDrop::new(writing);

    let (mut received, round) = (Vec::new(), &program.round);
    round.unless_closing(reader.read_until(0, &mut received).await)?;
    round.unless_closing(reader.read_to_end(&mut received).await)?;
    let (written, relayed, echoed) = filch::join!(writing, relaying, echoing);
    round.unless_closing(round.output(written)?)?;
    let length = bytes.len() as u64;
    assert_eq!(
        round.unless_closing(round.output(relayed)?)?,
        (length, length)
    );
    assert_eq!(round.unless_closing(round.output(echoed)?)?, length);
    assert!(received == bytes, "other bytes came back than were sent");
    Some(())
}
