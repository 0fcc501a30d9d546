//! Whether a body is worth scanning. Parsing it is most of this crate's time, and most bodies only
//! read an object, change it and write it.

use proc_macro2::{TokenStream, TokenTree};

use crate::function::Binding;
use crate::tokens::{self, is_punct, is_word};

/// Each warning but that for an object from outside needs one of these, or a second `replace*`.
#[rustfmt::skip]
const CLUES: &[&str] = &[
    "drain", "append", "take", "drop", "_", "ok", "map_err", "metadata", "meta_mut", "resource_version",
];

pub fn may_warn(code: TokenStream, bindings: Option<&[Binding]>) -> bool {
    let (mut written, mut assigned) = (Vec::new(), Vec::new());
    let has_clue = tokens::any(code, &mut |token| {
        let Some(TokenTree::Ident(word)) = token.at(0) else { return false };
        let word = word.to_string();
        let has_clue = CLUES.contains(&&*word);
        if word.starts_with("replace") {
            written.push(last_word(token.at(1)));
        } else if is_punct(token.at(1), '=') || is_punct(token.at(1), ':') {
            let mut value = token.rest().iter().take_while(|&it| !is_punct(Some(it), ';'));
            assigned.push((word, value.any(|it| is_word(Some(it), "await"))));
        }
        has_clue
    });
    has_clue
        || match &written[..] {
            [] => false,
            // What is awaited is no copy of something from outside.
            [Some(object)] => {
                let awaited = assigned.iter().filter(|(name, _)| name == object).map(|(_, it)| *it);
                let is_local = bindings.is_some_and(|all| all.iter().all(|it| it.name != object));
                !(is_local && awaited.eq([true]))
            }
            _ => true,
        }
}

/// The `live` of `(name, &params, &live)`.
fn last_word(arguments: Option<&TokenTree>) -> Option<String> {
    let Some(TokenTree::Group(arguments)) = arguments else { return None };
    match &arguments.stream().into_iter().collect::<Vec<_>>()[..] {
        [.., borrow, TokenTree::Ident(word)] if is_punct(Some(borrow), '&') => {
            Some(word.to_string())
        }
        _ => None,
    }
}
