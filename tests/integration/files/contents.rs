//! What a read returns on each file system, whatever is cached and whatever has just been written.

use std::io::{ErrorKind, SeekFrom};
use std::os::unix::fs::MetadataExt;

use filch::fs::{self, File, FileExt};
use filch::io::AsyncReadExt;
use filch::runtime::Builder;

use super::mounts::on_each_file_system;
use crate::faults::noise;
use crate::support::runtime;

#[test]
fn a_read_fills_its_buffer_unless_the_file_ends() {
    on_each_file_system(|place| {
        let (runtime, contents) = (runtime(1), noise((3 << 20) + 5));
        for cached in [0, 16 << 10, (1 << 20) + 4096, contents.len()] {
            for way in ["opened", "adopted", "positional"] {
                let path = place.file("file", &contents, cached);
                let (mut all, mut piece) = (Vec::<u8>::new(), vec![0; 700_000]);
                runtime.block_on(async {
                    let mut file = match way {
                        "adopted" => std::fs::File::open(&path).unwrap().into(),
                        _ => File::open(&path).await.unwrap(),
                    };
                    while all.len() % piece.len() == 0 {
                        let count = match way {
                            "positional" => file.read_at(&mut piece, all.len() as u64).await,
                            _ => file.read(&mut piece).await,
                        };
                        all.extend(&piece[..count.unwrap()]);
                    }
                });
                assert!(
                    all == contents,
                    "{way}, {cached} cached: {} read",
                    all.len()
                );
            }
            let path = place.file("file", &contents[..200_000], cached);
            assert!(runtime.block_on(fs::read(path)).unwrap() == contents[..200_000]);
        }
    });
}

#[test]
fn clones_that_read_a_partly_cached_file_get_whole_records() {
    const RECORD: usize = 10_000;

    async fn read_records(mut file: File) -> Vec<u8> {
        let (mut numbers, mut record) = (Vec::new(), vec![0; RECORD]);
        while file.read(&mut record).await.unwrap() == RECORD {
            assert!(record.iter().all(|&byte| byte == record[0]));
            numbers.push(record[0]);
        }
        numbers
    }

    on_each_file_system(|place| {
        let contents = Vec::from_iter((0..100).flat_map(|number| [number; RECORD]));
        let path = place.file("records", &contents, 16 << 10);
        let (first, second) = runtime(1).block_on(async {
            let file = File::open(path).await.unwrap();
            futures::join!(
                read_records(file.try_clone().await.unwrap()),
                read_records(file)
            )
        });
        let mut numbers = [first, second].concat();
        numbers.sort_unstable();
        assert_eq!(numbers, Vec::from_iter(0..100));
    });
}

#[test]
fn a_read_gives_no_stale_byte_and_leaves_the_position_after_its_own() {
    use std::io::Seek;

    on_each_file_system(|place| {
        let path = place.file("file", &[1; 100_000], 100_000);
        let mut std = std::fs::File::open(&path).unwrap();
        let mut file = File::from(std.try_clone().unwrap());
        runtime(1).block_on(async {
            for round in 1..10 {
                std::fs::write(&path, vec![round; 100_000]).unwrap();
                assert_eq!(file.read_u8().await.unwrap(), round);
                assert_eq!(std.stream_position().unwrap(), u64::from(round));
            }
        });
    });
}

#[test]
fn nothing_overtakes_a_write_that_was_not_flushed() {
    on_each_file_system(|place| {
        let (runtime, path) = (Builder::new().build().unwrap(), place.file("log", b"", 0));
        runtime.block_on(async {
            let mut log = File::options().append(true).open(&path).await.unwrap();
            let (mut reader, mut length) = (File::open(&path).await.unwrap(), 0);
            let mut entries = fs::read_dir(place.path("")).await.unwrap();
            let entry = entries.next_entry().await.unwrap().unwrap();
            for round in 0..700 {
                for _ in 0..5 {
                    log.write_all(b"ab").await.unwrap();
                }
                length += 10;
                let seen = match round % 7 {
                    0 => {
                        reader.seek(SeekFrom::Start(length - 10)).await.unwrap();
                        length - 10 + reader.read(&mut [0; 64]).await.unwrap() as u64
                    }
                    1 => {
                        length - 1 + reader.read_at(&mut [0; 64], length - 1).await.unwrap() as u64
                    }
                    2 => reader.metadata().await.unwrap().len(),
                    3 => fs::metadata(&path).await.unwrap().len(),
                    4 => fs::read(&path).await.unwrap().len() as u64,
                    5 => entry.metadata().await.unwrap().len(),
                    _ => fs::copy(&path, place.path("copy")).await.unwrap(),
                };
                assert_eq!(seen, length, "way {}", round % 7);
            }
        });
    });
}

#[test]
fn an_entry_is_described_although_its_directory_has_been_replaced() {
    on_each_file_system(|place| {
        let (old, new) = (place.path("old"), place.path("new"));
        std::fs::create_dir(&old).unwrap();
        let inode = place.file("old/entry", b"", 0).metadata().unwrap().ino();
        runtime(1).block_on(async {
            let entry = fs::read_dir(&old)
                .await
                .unwrap()
                .next_entry()
                .await
                .unwrap()
                .unwrap();
            entry.metadata().await.unwrap();
            std::fs::rename(&old, &new).unwrap();
            assert_eq!(old.metadata().unwrap_err().kind(), ErrorKind::NotFound);
            assert_eq!(entry.metadata().await.unwrap().ino(), inode);
            std::fs::create_dir(&old).unwrap();
            place.file("old/entry", b"other", 5);
            assert_eq!(entry.metadata().await.unwrap().ino(), inode);
        });
    });
}
