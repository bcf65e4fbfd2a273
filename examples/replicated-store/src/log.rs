//! What a node keeps on its disk: a line for each write. It is ordinary code that uses std's files.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

pub(crate) struct Log {
    file: File,
    values: BTreeMap<String, u64>,
    is_corrected: bool,
}

impl Log {
    /// Reads the log in `folder`, and cuts off a line that a loss of power has torn.
    pub(crate) fn open(folder: &Path, is_corrected: bool) -> io::Result<Log> {
        let path = folder.join("log");
        let mut file = File::options()
            .create(true)
            .read(true)
            .append(true)
            .open(path)?;
        let mut text = String::new();
        file.read_to_string(&mut text)?;
        let (mut values, mut intact) = (BTreeMap::<String, u64>::new(), 0);
        for line in text.split_inclusive('\n') {
            let Some((key, value)) = parse(line) else {
                break;
            };
            let stored = values.entry(key.to_owned()).or_default();
            *stored = value.max(*stored);
            intact += line.len() as u64;
        }
        file.set_len(intact)?;
        File::open(folder)?.sync_all()?;
        Ok(Log {
            file,
            values,
            is_corrected,
        })
    }

    pub(crate) fn get(&self, key: &str) -> u64 {
        self.values.get(key).copied().unwrap_or(0)
    }

    pub(crate) fn put(&mut self, key: String, value: u64) -> io::Result<()> {
        if key.contains(['\n', '\0']) {
            return Err(io::Error::other("a key is one line of text"));
        }
        let line = format!("{key} {value}\n");
        self.file.write_all(line.as_bytes())?;
        // The planted bug: the write is acknowledged while it is only in the kernel's memory.
        if self.is_corrected {
            self.file.sync_data()?;
        }
        let stored = self.values.entry(key).or_default();
        *stored = value.max(*stored);
        Ok(())
    }
}

fn parse(line: &str) -> Option<(&str, u64)> {
    let (key, value) = line.strip_suffix('\n')?.rsplit_once(' ')?;
    Some((key, value.parse().ok().filter(|_| !key.contains('\0'))?))
}
