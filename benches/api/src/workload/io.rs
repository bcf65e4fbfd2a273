//! The IO utilities, on streams in memory. Also the two ends of a bulk transfer, for other areas.

use std::hint::black_box;

use anyhow::Result;
use tokio::io::{
    self, AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader, BufWriter,
};

use super::Place::{CurrentThread, Task};
use super::Rows;
use crate::sample::{Sample, Stopwatch};

pub(super) const KIB: usize = 1 << 10;
pub(super) const MIB: usize = 1 << 20;

/// What bulk transfers are made of.
pub(super) const BYTE: u8 = 7;

pub(super) fn add(rows: &mut Rows) {
    rows.area = "io";
    rows.add("read_line_short", &[Task], || read_line(40, 1_000_000));
    rows.add("read_line_long", &[Task], || read_line(4 * KIB, 100_000));
    rows.add("lines", &[Task], || lines(600_000));
    rows.add("read_to_end_small", &[Task], || read_to_end(KIB, 120_000));
    rows.add("read_to_end_large", &[Task], || read_to_end(4 * MIB, 80));
    rows.add("buffered_numbers", &[Task], || buffered_numbers(3_000_000));
    rows.add("copy_small", &[Task], || copy(100, 300_000));
    rows.add("copy_large", &[Task], || copy(4 * MIB, 100));
    rows.add("duplex_bulk", &[Task, CurrentThread], || async {
        let (writer, reader) = io::duplex(64 * KIB);
        bulk(writer, reader, 1000 * MIB).await
    });
    rows.add("split_duplex_round_trips", &[Task], || async {
        let (near, far) = io::duplex(KIB);
        let watch = Stopwatch::start();
        tokio::spawn(echo(far));
        ask(near, 60_000).await?;
        Ok(watch.stop())
    });
}

/// Times `length` bytes from `writer` to `reader`.
pub(super) async fn bulk(
    writer: impl AsyncWrite + Unpin + Send + 'static,
    reader: impl AsyncRead + Unpin,
    length: usize,
) -> Result<Sample> {
    let watch = Stopwatch::start();
    let fed = tokio::spawn(feed(writer, length));
    drain(reader, length).await?;
    fed.await??;
    Ok(watch.stop())
}

/// Writes `length` bytes, which must be whole MiB, and closes the stream.
pub(super) async fn feed(mut writer: impl AsyncWrite + Unpin, length: usize) -> Result<()> {
    let piece = vec![BYTE; 256 * KIB];
    for _ in 0..length / piece.len() {
        writer.write_all(&piece).await?;
    }
    Ok(writer.shutdown().await?)
}

/// Reads to the end, which must come after `length` bytes.
pub(super) async fn drain(reader: impl AsyncRead + Unpin, length: usize) -> Result<()> {
    drain_in_pieces(reader, 256 * KIB, length).await
}

pub(super) async fn drain_in_pieces(
    mut reader: impl AsyncRead + Unpin,
    piece: usize,
    length: usize,
) -> Result<()> {
    let (mut piece, mut total) = (vec![0; piece], 0);
    while let count @ 1.. = reader.read(&mut piece).await? {
        assert_eq!(std::mem::take(&mut piece[count - 1]), BYTE);
        total += count;
    }
    assert_eq!(total, length);
    Ok(())
}

pub(super) async fn echo(stream: impl AsyncRead + AsyncWrite) -> Result<()> {
    let ((mut reader, mut writer), mut message) = (io::split(stream), [0; 64]);
    while let count @ 1.. = reader.read(&mut message).await? {
        writer.write_all(&message[..count]).await?;
    }
    Ok(())
}

/// Sends `count` messages to an [`echo`], one at a time. Returns `count`.
pub(super) async fn ask(
    mut stream: impl AsyncRead + AsyncWrite + Unpin,
    count: u64,
) -> Result<u64> {
    for number in 0..count {
        let (question, mut answer) = ([number as u8; 64], [0; 64]);
        stream.write_all(&question).await?;
        stream.read_exact(&mut answer).await?;
        assert_eq!(answer, question);
    }
    Ok(count)
}

/// A hundred lines, each of `length` bytes with its end.
fn page(length: usize) -> String {
    ("x".repeat(length - 1) + "\n").repeat(100)
}

async fn read_line(length: usize, count: usize) -> Result<Sample> {
    let (page, mut line, watch) = (page(length), String::new(), Stopwatch::start());
    for _ in 0..count / 100 {
        let mut reader = BufReader::new(page.as_bytes());
        for _ in 0..100 {
            line.clear();
            assert_eq!(reader.read_line(&mut line).await?, length);
        }
    }
    Ok(watch.stop())
}

async fn lines(count: usize) -> Result<Sample> {
    let (page, mut total, watch) = (page(80), 0, Stopwatch::start());
    for _ in 0..count / 100 {
        let mut lines = BufReader::new(page.as_bytes()).lines();
        while let Some(line) = lines.next_line().await? {
            total += line.len();
        }
    }
    assert_eq!(total, 79 * count);
    Ok(watch.stop())
}

async fn read_to_end(length: usize, count: usize) -> Result<Sample> {
    let (source, watch) = (vec![BYTE; length], Stopwatch::start());
    for _ in 0..count {
        let mut bytes = Vec::new();
        assert_eq!(source.as_slice().read_to_end(&mut bytes).await?, length);
        black_box(bytes);
    }
    Ok(watch.stop())
}

async fn buffered_numbers(count: u32) -> Result<Sample> {
    let (mut writer, watch) = (BufWriter::new(Vec::new()), Stopwatch::start());
    for number in 0..count {
        writer.write_u32(number).await?;
    }
    writer.flush().await?;
    let mut reader = BufReader::new(writer.get_ref().as_slice());
    for number in 0..count {
        assert_eq!(reader.read_u32().await?, number);
    }
    Ok(watch.stop())
}

async fn copy(length: usize, count: usize) -> Result<Sample> {
    let (source, mut copied) = (vec![BYTE; length], vec![0; length]);
    let watch = Stopwatch::start();
    for _ in 0..count {
        copied.clear();
        assert_eq!(
            io::copy(&mut source.as_slice(), &mut copied).await?,
            length as u64
        );
    }
    let sample = watch.stop();
    assert!(copied == source);
    Ok(sample)
}
