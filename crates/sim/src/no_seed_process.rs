//! Takes the place of `seed_process` where a process that has threads cannot safely fork.

use crate::run::{Plan, Run};
use crate::test_runner::{Search, TestFailure};

pub(crate) fn search_in_processes(
    _: Search<'_>,
    _: &mut dyn FnMut(&Plan) -> Run,
) -> Option<Result<(), TestFailure>> {
    None
}

pub(crate) fn exit_if_in_one(_: &Run) {}
