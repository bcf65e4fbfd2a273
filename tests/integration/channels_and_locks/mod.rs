//! The channels and locks: beside Tokio's, and on a runtime. The tests that need neither are in `filch-sync`.

mod between_tasks;
mod on_a_runtime;
mod oracle;
mod scenarios;
mod shapes;
