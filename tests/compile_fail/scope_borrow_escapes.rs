use filch::runtime::Runtime;

fn a_task_borrows_from_the_body(runtime: &Runtime) {
    runtime.scope(|scope| {
        let local = 1;
        let borrowed = &local;
        scope.spawn(async move { *borrowed });
    });
}

fn a_task_borrows_from_another_task(runtime: &Runtime) {
    runtime.scope(|scope| {
        scope.spawn(async {
            let local = 1;
            let borrowed = &local;
            scope.spawn(async move { *borrowed });
        });
    });
}

fn a_borrowed_value_is_changed_while_a_task_may_run(runtime: &Runtime) {
    let mut numbers = vec![1];
    runtime.scope(|scope| {
        std::mem::forget(scope.spawn(async { numbers.len() }));
        numbers.clear();
    });
}

fn a_handle_leaves_the_scope(runtime: &Runtime) {
    let mut kept = None;
    runtime.scope(|scope| kept = Some(scope.spawn(async {})));
}

fn the_scope_goes_to_an_ordinary_task(runtime: &Runtime) {
    runtime.scope(|scope| {
        filch::spawn(async move { drop(scope.spawn(async {})) });
    });
}

fn an_output_outlives_what_it_borrows(runtime: &Runtime) -> &'static u8 {
    let local = 1;
    let borrowed = &local;
    runtime.scope(|scope| scope.spawn(async move { borrowed }).join().unwrap())
}

fn main() {}
