//! What the compiler says of each mistake. Set `TRYBUILD=overwrite` to accept new output.

#[test]
fn the_macros_own_messages() {
    trybuild::TestCases::new().compile_fail("tests/ui/messages/*.rs");
}

#[test]
#[rustversion::attr(not(stable(1.95)), ignore = "the snapshots hold the wording of Rust 1.95")]
fn messages_that_come_through_rustc() {
    trybuild::TestCases::new().compile_fail("tests/ui/rustc/*.rs");
}
