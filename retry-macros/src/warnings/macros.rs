//! The part of the scan that reads macros: `json!`, `vec!` and `format!` in full, and others by their names.

use proc_macro2::{TokenStream, TokenTree};
use syn::parse::{Parse, ParseStream};
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Expr, Macro, Token, braced, bracketed, token};

use super::scan::Scan;
use super::syntax::{LOGGING_MACROS, PANICKING_MACROS, READING_MACROS, formatted_in, keyed};
use super::trace::{Act, Change, Fate, VERSION, Value};
use crate::tokens::{self, compact, ends_in};

impl Scan {
    pub fn macro_call(&mut self, mac: &Macro) -> Value {
        if ends_in(&mac.path, LOGGING_MACROS) {
            return Value::Unknown;
        }
        if ends_in(&mac.path, &["matches"]) {
            if let Ok(tested) = mac.parse_body_with(only_tested) {
                self.expr(&tested, Fate::Tested(mac.path.span()));
                return Value::Unknown;
            }
        }
        let formatted = self.mentioned_in(&mac.tokens);
        if ends_in(&mac.path, &["json"]) {
            if let Ok(json) = mac.parse_body() {
                return self.json(&json);
            }
        }
        if ends_in(&mac.path, &["format", "vec"]) {
            if let Ok(operands) =
                mac.parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated)
            {
                let operands = operands.iter().map(|operand| match operand {
                    Expr::Assign(named) => self.expr(&named.right, Fate::Unknown),
                    operand => self.expr(operand, Fate::Unknown),
                });
                return Value::MadeFrom(operands.chain(formatted).collect());
            }
        }
        if ends_in(&mac.path, READING_MACROS) {
            return Value::Unknown;
        }
        tokens::any(mac.tokens.clone(), &mut |token| {
            if let Some(TokenTree::Ident(name)) = token.at(0) {
                if let Some(place) = self.names.resolve(name) {
                    self.note(Act::Touch(place, Change::Unknown(Value::Unknown)));
                }
            }
            false
        });
        let ends_attempt = ends_in(&mac.path, &["bail"]) || ends_in(&mac.path, PANICKING_MACROS);
        self.note(Act::Exit { ends_attempt });
        if ends_attempt { Value::either([]) } else { Value::Unknown }
    }

    /// Notes a use of each variable that the tokens name. Returns those that a string formats.
    fn mentioned_in(&mut self, code: &TokenStream) -> Vec<Value> {
        let mut formatted = Vec::new();
        tokens::any(code.clone(), &mut |token| {
            match token.at(0) {
                Some(TokenTree::Ident(name)) => _ = self.mention(name, Fate::Unknown),
                Some(TokenTree::Literal(string)) => {
                    let names = formatted_in(string);
                    formatted.extend(names.iter().map(|name| self.mention(name, Fate::Unknown)));
                }
                _ => {}
            }
            false
        });
        formatted
    }

    /// A JSON patch counts as the object whose version it tests or sets.
    fn json(&mut self, json: &Json) -> Value {
        match json {
            Json::Object(entries) => {
                // A key that is worked out may be any of those that seem to be left out.
                let are_all_known = entries.iter().all(|(key, _)| matches!(key, Expr::Lit(_)));
                let rest = if are_all_known { Value::Empty } else { Value::Unknown };
                let fields = entries.iter().map(|(key, value)| (keyed(key), self.json(value)));
                Value::Built(fields.collect(), rest.into())
            }
            Json::List(items) => {
                let values: Vec<_> = items.iter().map(|item| self.json(item)).collect();
                match items.iter().position(Json::is_about_version) {
                    Some(index) => values[index].clone().field("value").nested(&VERSION),
                    None => Value::MadeFrom(values.into()),
                }
            }
            Json::Code(expr) if compact(expr) == "null" => Value::Empty,
            Json::Code(expr) => self.expr(expr, Fate::Unknown),
        }
    }
}

/// The operand of a `matches!` that does what `is_ok` or `is_err` does.
fn only_tested(input: ParseStream<'_>) -> syn::Result<Expr> {
    let tested = input.parse()?;
    match &*compact(&input.parse::<TokenStream>()?) {
        ",Ok(_)" | ",Err(_)" => Ok(tested),
        _ => Err(input.error("it looks into the result")),
    }
}

/// What `json!` takes.
enum Json {
    Object(Vec<(Expr, Json)>),
    List(Vec<Json>),
    Code(Box<Expr>),
}

impl Json {
    /// Whether it is an operation of a JSON patch, on the resourceVersion.
    fn is_about_version(&self) -> bool {
        let Self::Object(entries) = self else { return false };
        entries.iter().any(|(key, value)| {
            compact(key) == "\"path\""
                && matches!(value, Self::Code(it) if compact(it) == "\"/metadata/resourceVersion\"")
        })
    }
}

impl Parse for Json {
    fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        let inside;
        if input.peek(token::Brace) {
            braced!(inside in input);
            let entry = |input: ParseStream<'_>| {
                let key = input.parse()?;
                input.parse::<Token![:]>()?;
                Ok((key, input.parse()?))
            };
            Ok(Self::Object(inside.parse_terminated(entry, Token![,])?.into_iter().collect()))
        } else if input.peek(token::Bracket) {
            bracketed!(inside in input);
            Ok(Self::List(inside.parse_terminated(Self::parse, Token![,])?.into_iter().collect()))
        } else {
            input.parse().map(Self::Code)
        }
    }
}
