//! The options' names, values and messages, apart from any syntax.
//!
//! The runtime's parser of policies needs the same, and can't link to a crate of macros. So these
//! files use only `std` and humantime, and [`source`] hands them to the runtime as tokens.

pub mod name;
pub mod values;
pub mod words;

pub fn source() -> String {
    let modules = [
        ("name", include_str!("name.rs")),
        ("values", include_str!("values.rs")),
        ("words", include_str!("words.rs")),
    ];
    modules.map(|(name, code)| format!("pub mod {name} {{\n{code}\n}}")).concat()
}
