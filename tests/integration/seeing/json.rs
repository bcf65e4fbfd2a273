//! A dump as JSON.

use filch::task::{Builder, Priority};
use serde_json::{Value, json};

use super::{dump_of, mutexes, nest};

#[test]
fn it_has_every_task_with_its_waits_and_holders_and_names_stay_text() {
    const NAME: &str = "\"},\n\u{1b}[2J\u{9b}\u{7f}\0\\";
    let [a] = mutexes();
    let named = Builder::new().name(NAME).priority(Priority::Low);
    let (dump, (task, line)) = dump_of(|| (named.spawn(nest(a.lock(), a.lock())), line!()));
    let mut bytes = Vec::new();
    dump.write_json(&mut bytes).unwrap();
    let text = String::from_utf8(bytes).unwrap();
    assert!(!text.trim_end().contains(char::is_control), "{text:?}");

    let json: Value = serde_json::from_str(&text).unwrap();
    let (id, listed) = (
        task.id().to_string().parse::<u64>().unwrap(),
        &json["tasks"][0],
    );
    for (member, expected) in [
        ("id", json!(id)),
        ("kind", json!("Task")),
        ("name", json!(NAME)),
        ("priority", json!("Low")),
        ("state", json!("Waiting")),
        ("age_ms", json!(dump.tasks()[0].age().as_millis())),
        ("stack", Value::Null),
    ] {
        assert_eq!(listed[member], expected, "{member}");
    }
    let wait = &listed["waits"][0];
    let holder = &json["holders"][wait["lock"].as_str().unwrap()][0];
    assert_eq!(
        (&wait["kind"], &holder["task"]),
        (&json!("Lock"), &json!(id))
    );
    for place in [listed, wait, holder] {
        assert!(
            place["location"]
                .as_str()
                .unwrap()
                .starts_with(&format!("{}:{line}:", file!()))
        );
    }
    assert_eq!(
        (&json["deadlocks"], &json["possible_deadlocks"]),
        (&json!([[id]]), &json!([]))
    );
}

#[test]
fn a_failure_to_write_is_returned() {
    let error = dump_of(|| ()).0.write_json(&mut [0_u8; 8][..]).unwrap_err();
    assert_eq!(error.kind(), std::io::ErrorKind::WriteZero);
}
