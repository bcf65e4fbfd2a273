#[filch::main]
fn not_async() {}

#[filch::main]
struct NotAFunction;

#[filch::test]
#[test]
async fn a_test_twice() {}

mod nested {
    #[filch::main]
    async fn main(_argument: u8) {}
}

fn main() {}
