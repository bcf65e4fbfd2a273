//! Programs that must not compile, each beside the errors that it must get.
//!
//! `TRYBUILD=overwrite` writes the `.stderr` file of a new or changed case.

#[test]
fn misuse_is_refused_with_a_clear_error() {
    trybuild::TestCases::new().compile_fail("compile_fail/*.rs");
}
