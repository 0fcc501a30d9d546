//! JSON as Go's `encoding/json` writes it, to the byte.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::Value;
use serde_json::ser::{Formatter, Serializer};

pub(crate) fn to_string(value: &Value) -> String {
    let mut text = Vec::new();
    value.serialize(&mut Serializer::with_formatter(&mut text, Go)).expect("a `Value` serialises");
    String::from_utf8(text).expect("JSON is UTF-8")
}

struct Go;

impl Formatter for Go {
    fn write_string_fragment<W: Write + ?Sized>(
        &mut self,
        out: &mut W,
        text: &str,
    ) -> io::Result<()> {
        let mut written = 0;
        let escaped =
            |(_, it): &(usize, char)| ['&', '<', '>', '\u{2028}', '\u{2029}'].contains(it);
        for (at, character) in text.char_indices().filter(escaped) {
            write!(out, "{}\\u{:04x}", &text[written..at], u32::from(character))?;
            written = at + character.len_utf8();
        }
        out.write_all(&text.as_bytes()[written..])
    }

    fn write_f64<W: Write + ?Sized>(&mut self, out: &mut W, number: f64) -> io::Result<()> {
        match number.abs() {
            1e21.. => out.write_all(format!("{number:e}").replace('e', "e+").as_bytes()),
            0.0 | 1e-6.. => write!(out, "{number}"),
            _ => write!(out, "{number:e}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn text_and_numbers_are_spelled_as_go_spells_them() {
        let value =
            json!(["a&<>\u{2028}\u{2029}é\n", 1.0, 0.0, 0.25, 1e-6, 1e-7, 1e20, -1.5e21, 7]);
        let text = r#"["a\u0026\u003c\u003e\u2028\u2029é\n",1,0,0.25,0.000001,1e-7,100000000000000000000,-1.5e+21,7]"#;
        assert_eq!(super::to_string(&value), text);
    }
}
