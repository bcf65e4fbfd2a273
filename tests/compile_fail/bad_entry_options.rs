#[filch::main(threads = 2)]
async fn unknown_option() {}

#[filch::main(flavor = "threaded")]
async fn unknown_flavor() {}

#[filch::main(worker_threads = 0)]
async fn no_workers() {}

#[filch::main(worker_threads = "2")]
async fn count_in_quotes() {}

#[filch::main(worker_threads = 1, worker_threads = 2)]
async fn given_twice() {}

#[filch::main(crate = "not a path")]
async fn bad_path() {}

#[filch::test(start_paused)]
async fn no_value() {}

#[filch::test(worker_threads = 2)]
async fn workers_without_a_pool() {}

#[filch::main(start_paused = true)]
async fn paused_pool() {}

#[filch::main(seeds = 5)]
async fn seeds_outside_a_test() {}

#[filch::test(seeds = 0)]
async fn no_seeds() {}

#[filch::test(seeds = 5, flavor = "multi_thread")]
async fn simulated_pool() {}

#[filch::test(seeds = 5, start_paused = false)]
async fn simulation_in_real_time() {}

fn main() {}
