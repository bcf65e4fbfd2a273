//! Nothing: this package is a manifest for the tests that `cargo xtask conformance` supplies.
