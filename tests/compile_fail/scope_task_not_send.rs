use std::cell::Cell;

fn main() {
    let count = Cell::new(0);
    filch::runtime::Handle::current().scope(|scope| {
        scope.spawn(async { count.set(1) });
    });
}
