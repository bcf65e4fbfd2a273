use std::rc::Rc;

fn main() {
    filch::spawn(std::future::pending::<Rc<u8>>());
}
