#[allow(unused_imports)]
use std::future::ready;

async fn misuse() {
    filch::select! {}
    filch::select! { biased; }
    filch::select! { done => {} }
    filch::select! { _ = ready(()) => 1 _ = ready(()) => 2 }
    filch::select! { _ = ready(()), true => {} }
    filch::select! { else => {} _ = ready(()) => {} }
    filch::select! { #[inline] _ = ready(()) => {} }
}

fn main() {}
