//! What a disk holds, and how much of it a loss of power could take.
//!
//! The real folder always shows the latest state, and answers all reading. This model is told of each change.
//! Names follow a journal, as on ext4 and XFS: their changes reach the disk in order, each whole.

use std::collections::{BTreeMap, VecDeque};
use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;

use super::contents::Contents;

/// The numbers of a real file's device and inode.
pub(super) type Inode = (u64, u64);

/// A folder's number, and a name in it.
pub(super) type Place = (u64, OsString);

pub(super) const ROOT: u64 = 0;

#[derive(Clone)]
pub(super) enum Node {
    File(Arc<Mutex<File>>),
    Folder(u64),
    Symlink(PathBuf),
}

#[derive(Default)]
pub(super) struct File {
    pub(super) contents: Contents,
    /// The real file, once a program has mapped it. Writes to the map are found by comparing.
    pub(super) mapped: Option<fs::File>,
    /// The number of the change that made it.
    made_by: u64,
}

#[derive(Default)]
pub(super) struct Model {
    pub(super) names: BTreeMap<Place, Node>,
    /// The files and folders that have a name.
    pub(super) inodes: BTreeMap<Inode, Node>,
    /// The sum of the lengths of the files in `inodes`.
    pub(super) used: u64,
    /// The changes of names that are not synced, oldest first.
    pub(super) journal: VecDeque<Change>,
    /// How many changes there have been, which is the number of the latest.
    changes: u64,
    /// For each folder, the number of the latest change in it, or of the one that made it.
    changed_by: BTreeMap<u64, u64>,
}

pub(super) struct Change {
    number: u64,
    pub(super) what: String,
    /// What the places held before.
    before: Vec<(Place, Option<Node>)>,
}

impl Model {
    pub(super) fn create_file(&mut self, place: Place, inode: Inode) {
        let file = File {
            made_by: self.changes + 1,
            ..File::default()
        };
        self.create(place, Some(inode), Node::File(Arc::new(Mutex::new(file))));
    }

    pub(super) fn create_folder(&mut self, place: Place, inode: Inode) {
        let number = self.changes + 1;
        self.changed_by.insert(number, number);
        self.create(place, Some(inode), Node::Folder(number));
    }

    pub(super) fn create(&mut self, place: Place, inode: Option<Inode>, node: Node) {
        self.inodes.extend(inode.map(|inode| (inode, node.clone())));
        self.change(format!("making {:?}", place.1), [(place, Some(node))]);
    }

    pub(super) fn remove(&mut self, place: Place) {
        self.change(format!("removing {:?}", place.1), [(place, None)]);
    }

    pub(super) fn rename(&mut self, from: Place, to: Place, exchanges: bool) {
        let moved = self.names.get(&from).cloned();
        let left = self.names.get(&to).cloned().filter(|_| exchanges);
        let what = format!("renaming {:?} to {:?}", from.1, to.1);
        self.change(what, [(from, left), (to, moved)]);
    }

    /// A real file has lost its last name, so its number may be given to another.
    pub(super) fn forget(&mut self, inode: Inode) {
        if let Some(Node::File(file)) = self.inodes.remove(&inode) {
            self.used -= file.lock().contents.len();
        }
    }

    /// Changes the contents of a file that has a name.
    pub(super) fn edit(&mut self, inode: Inode, edit: impl FnOnce(&mut Contents)) {
        if let Some(Node::File(file)) = self.inodes.get(&inode) {
            let contents = &mut file.lock().contents;
            self.used -= contents.len();
            edit(contents);
            self.used += contents.len();
        }
    }

    /// As on Linux's file systems, syncing a new file saves its first name too, but no later one.
    pub(super) fn sync(&mut self, node: &Node) {
        let through = match node {
            Node::File(file) => {
                let mut file = file.lock();
                super::folder::read_back_map(&mut file);
                file.contents.sync();
                file.made_by
            }
            Node::Folder(number) => self.changed_by.get(number).copied().unwrap_or(0),
            Node::Symlink(_) => 0,
        };
        (self.journal).drain(..self.journal.partition_point(|it| it.number <= through));
    }

    pub(super) fn sync_all(&mut self) {
        for node in Vec::from_iter(self.inodes.values().cloned()) {
            self.sync(&node);
        }
        self.journal.clear();
    }

    /// Undoes the latest `count` changes of names, and saves the rest.
    pub(super) fn lose_names(&mut self, count: usize) {
        for change in std::mem::take(&mut self.journal)
            .into_iter()
            .rev()
            .take(count)
        {
            for (place, node) in change.before.into_iter().rev() {
                self.set(place, node);
            }
        }
    }

    /// All that can be reached, with its path from the root. A folder comes before what is in it.
    pub(super) fn walk(&self) -> Vec<(PathBuf, Node)> {
        let (mut found, mut folders) = (Vec::new(), vec![(PathBuf::new(), ROOT)]);
        while let Some((path, folder)) = folders.pop() {
            let inside = (folder, OsString::new())..(folder + 1, OsString::new());
            for ((_, name), node) in self.names.range(inside) {
                if let Node::Folder(inner) = node {
                    folders.push((path.join(name), *inner));
                }
                found.push((path.join(name), node.clone()));
            }
        }
        found
    }

    fn change<const N: usize>(&mut self, what: String, after: [(Place, Option<Node>); N]) {
        self.changes += 1;
        let number = self.changes;
        let before = after.map(|(place, node)| {
            self.changed_by.insert(place.0, number);
            (place.clone(), self.set(place, node))
        });
        let before = before.into();
        self.journal.push_back(Change {
            number,
            what,
            before,
        });
    }

    fn set(&mut self, place: Place, node: Option<Node>) -> Option<Node> {
        match node {
            Some(node) => self.names.insert(place, node),
            None => self.names.remove(&place),
        }
    }
}
