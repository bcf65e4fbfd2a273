//! One function of a stack, and whose it is.

use std::fmt;
use std::path::Path;

/// Our crates, and the folders that they have in a checkout.
const OURS: [(&str, &str); 9] = [
    ("filch", "api"),
    ("filch_core", "core"),
    ("filch_scheduler", "scheduler"),
    ("filch_driver", "driver"),
    ("filch_diagnose", "diagnose"),
    ("filch_sim", "sim"),
    ("filch_sync", "sync"),
    ("filch_io", "io"),
    ("tokio", "tokio"),
];

/// With line tables alone a name may have no path, and without them a function has no place.
#[derive(Debug, PartialEq)]
pub(super) struct Frame {
    name: String,
    /// The file, with `/` on every system, and the line.
    place: Option<(String, u32)>,
}

impl Frame {
    /// The functions that a call returns to at `address`: more than one if some were inlined.
    pub(super) fn at(address: usize) -> Vec<Self> {
        let mut frames = Vec::new();
        backtrace::resolve(std::ptr::without_provenance_mut(address), |symbol| {
            let file = (symbol.filename()).map(|file| file.to_string_lossy().replace('\\', "/"));
            frames.extend(symbol.name().map(|name| Self {
                name: without_generics(&format!("{name:#}")),
                place: file.zip(symbol.lineno()),
            }));
        });
        frames
    }

    fn file(&self) -> Option<&str> {
        self.place.as_ref().map(|(file, _)| file.as_str())
    }

    fn crate_name(&self) -> Option<&str> {
        Some(self.name.trim_start_matches(['<', '&']).split_once("::")?.0)
    }

    pub(super) fn is_rust(&self) -> bool {
        (self.file()).map_or(self.name.contains("::"), |file| file.ends_with(".rs"))
    }

    pub(super) fn is_std(&self) -> bool {
        let is_in_its_dependency = self
            .file()
            .is_some_and(|file| file.starts_with("/rust/deps/"));
        is_in_its_dependency
            || ["core", "std", "alloc"]
                .into_iter()
                .any(|name| match self.file() {
                    Some(file) => file.contains(&format!("library/{name}/src/")),
                    None => self.crate_name() == Some(name),
                })
    }

    /// The folder of its crate, such as `hyper-1.9.0`, if that is from a registry.
    pub(super) fn library(&self) -> Option<&str> {
        Some(in_registry(self.file()?)?.split_once('/')?.0)
    }

    /// Whether it is the runtime's, or the unwinder's.
    pub(super) fn is_ours(&self) -> bool {
        let is_in_our_source = || {
            // In a checkout our crates are side by side, and so they are in Cargo's registry.
            let beside = Path::new(env!("CARGO_MANIFEST_DIR")).parent()?;
            let mut parts = Path::new(self.file()?).strip_prefix(beside).ok()?.iter();
            let folder = parts.next()?.to_str()?;
            let is_ours = OURS.iter().any(|ours| ours.1 == folder) || folder.starts_with("filch-");
            Some(is_ours && parts.next()? == "src")
        };
        is_in_our_source() == Some(true)
            || self
                .file()
                .is_some_and(|file| file.contains("/backtrace-0."))
            || (self.crate_name())
                .is_some_and(|name| name == "backtrace" || OURS.iter().any(|ours| ours.0 == name))
    }

    /// Whether it is the one that polls a task's future.
    pub(super) fn is_outside_task(&self) -> bool {
        self.is_in("filch_core::cell::", "/src/cell.rs")
    }

    /// Whether it is the one that polls the future of a `block_on`.
    pub(super) fn is_outside_block_on(&self) -> bool {
        self.is_in("filch_core::waits::caller::", "/src/waits/caller.rs")
    }

    fn is_in(&self, module: &str, our_file: &str) -> bool {
        self.name.contains(module)
            || (self.is_ours() && self.file().is_some_and(|file| file.ends_with(our_file)))
    }
}

impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some((file, line)) = &self.place else {
            return f.write_str(&self.name);
        };
        write!(f, "{} at {}:{line}", self.name, shortened(file))
    }
}

/// A file of std's or of a registry's, from its crate's folder on.
fn shortened(file: &str) -> &str {
    let in_std = || Some(file.strip_prefix("/rustc/")?.split_once("/library/")?.1);
    in_registry(file).or_else(in_std).unwrap_or(file)
}

fn in_registry(file: &str) -> Option<&str> {
    Some(file.split_once("/registry/src/")?.1.split_once('/')?.1)
}

/// Those of a server's functions run to thousands of characters.
fn without_generics(name: &str) -> String {
    let (mut kept, mut depth, mut last) = (String::new(), 0, ' ');
    for next in name.chars() {
        match next {
            // The `<` of `<T as Trait>` follows no name.
            '<' if depth > 0 || last.is_alphanumeric() || "_}:".contains(last) => {
                kept.truncate(kept.trim_end_matches("::").len());
                depth += 1;
            }
            '>' if depth > 0 && last != '-' => depth -= 1,
            _ if depth == 0 => kept.push(next),
            _ => {}
        }
        last = next;
    }
    kept
}

#[cfg(all(test, not(filch_loom)))]
#[test]
fn names_lose_their_generic_arguments_alone() {
    for (name, short) in [
        ("{async_fn#0}<fn(a::B<c>) -> d, E>", "{async_fn#0}"),
        ("<a::B<C> as d::E<F>>::poll", "<a::B as d::E>::poll"),
        ("a::b::<C>::{closure#0}", "a::b::{closure#0}"),
    ] {
        assert_eq!(without_generics(name), short);
    }
}
