//! Finding who holds the locks and permits that tasks wait for, and who reads the channels.

use std::collections::HashMap;
use std::sync::Arc;

use filch_core::holds::{self, Holder};
use filch_core::waits::{Mailbox, Place};

use super::wait::Detail;
use super::{TaskInfo, TaskState, place_of};

/// Gives each wait of `tasks` its holders or its reader. `tasks` is sorted by id.
pub(super) fn name(tasks: &mut [TaskInfo]) {
    name_readers(tasks);
    let locks = tasks
        .iter()
        .flat_map(TaskInfo::waits)
        .filter_map(|wait| wait.place());
    let mut holders = HashMap::<_, _>::from_iter(locks.map(|place| (place.lock(), Vec::new())));
    if holders.is_empty() {
        return;
    }
    for holder in holds::holders() {
        if let Some(holders) = holders.get_mut(&Place(holder.lock as u64).lock()) {
            holders.push(holder);
        }
    }
    let details = HashMap::<_, _>::from_iter(holders.into_iter().map(|(lock, mut holders)| {
        holders.sort_by_key(|holder| holder.task);
        for of_one_task in holders.chunk_by_mut(|a, b| a.task == b.task) {
            compare_with_task(of_one_task, lock, tasks);
        }
        (lock, Arc::new(Detail::Holders(holders)))
    }));
    for wait in tasks.iter_mut().flat_map(TaskInfo::waits_mut) {
        if let Some(place) = wait.place() {
            wait.detail = details.get(&place.lock()).cloned();
        }
    }
}

/// Tells a task what it holds of one `lock`. Of its `holds`, only a grant that the task has passed over stays a
/// grant, and only permits that it seems to have handed on keep their next task.
fn compare_with_task(holds: &mut [Holder], lock: u64, tasks: &mut [TaskInfo]) {
    let taker = holds[0].task.and_then(|id| place_of(tasks, id));
    let waits = taker.map_or(&[][..], |taker| tasks[taker].waits());
    let wants_more = waits
        .iter()
        .any(|wait| wait.place().map(Place::lock) == Some(lock));
    let hands_on = taker.is_none() || wants_more || holds.len() > 1;
    for hold in holds {
        let heir = hold
            .next_task
            .filter(|_| hands_on)
            .and_then(|id| place_of(tasks, id));
        hold.next_task = heir.map(|heir| tasks[heir].id());
        let mut is_passed_over = false;
        if let Some(taker) = taker.map(|taker| &mut tasks[taker]) {
            is_passed_over = taker.state() == TaskState::Waiting;
            let waits = taker.waits_mut().iter_mut();
            // The wake that goes with the grant is on its way.
            for wait in
                waits.filter(|wait| hold.granted_to.is_some() && wait.place() == hold.granted_to)
            {
                wait.is_granted = true;
                is_passed_over &= wait.is_inherited;
            }
        }
        hold.granted_to.take_if(|_| !is_passed_over);
        if let Some(holder) = heir.or(taker) {
            tasks[holder].holds_wanted = hold.site;
        }
    }
}

fn name_readers(tasks: &mut [TaskInfo]) {
    let keys = tasks
        .iter()
        .flat_map(TaskInfo::waits)
        .filter_map(|wait| wait.reader_key());
    let mut readers = HashMap::<_, _>::from_iter(keys.map(|key| (key, None)));
    if readers.is_empty() {
        return;
    }
    for task in &*tasks {
        (readers.entry(Mailbox::key_of(task.id()))).and_modify(|reader| *reader = Some(task.id()));
    }
    for wait in tasks.iter_mut().flat_map(TaskInfo::waits_mut) {
        if let Some(reader) = wait.reader_key().and_then(|key| readers[&key]) {
            wait.other_task = Some(reader);
        }
    }
}
