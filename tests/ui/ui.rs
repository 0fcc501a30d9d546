//! What the compiler says of each mistake. Set `TRYBUILD=overwrite` to accept new output.

#[test]
fn the_macros_own_messages() {
    trybuild::TestCases::new().compile_fail("messages/*.rs");
}

/// The snapshots hold the wording of Rust 1.95. Another release may fail here, and show how it differs.
#[test]
fn messages_that_come_through_rustc() {
    trybuild::TestCases::new().compile_fail("rustc/*.rs");
}
