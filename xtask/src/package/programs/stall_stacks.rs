//! Asks for the stacks of stalls, unless the environment does, and prints why no runtime could be built.

fn main() {
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    if std::env::var_os("FILCH_STALL_STACKS").is_none() {
        builder.stall_stacks(true);
    }
    println!("{}", builder.build().unwrap_err());
}
