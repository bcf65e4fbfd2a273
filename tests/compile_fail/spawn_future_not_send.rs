use std::rc::Rc;

fn main() {
    filch::spawn(async {
        let shared = Rc::new(1);
        std::future::ready(()).await;
        drop(shared);
    });
}
