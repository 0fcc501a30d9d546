//! The in-memory server and the real one get the same requests, and must answer alike.

mod discovery;
mod every_kind;
mod pair;
mod random;
mod requests;
mod script;
mod scripts;
mod templates;
mod watches;
