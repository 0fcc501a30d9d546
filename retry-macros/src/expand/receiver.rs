//! Gives each attempt its own borrow of a `&mut self`.
//!
//! `self` can't be shadowed, so where the code may move it, it is renamed. A new name shows in
//! `assert!` messages, so this is done only where it must be.

use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::quote;

use super::generated_at;
use crate::tokens::{self, is_punct, is_word, with_stream};

/// tracing's macros, where `self.name` alone is both a field's name and its value.
const EVENTS: [&str; 6] = ["trace", "debug", "info", "warn", "error", "event"];

pub fn renamed(old: &Ident) -> Ident {
    Ident::new("__self", generated_at(old.span()))
}

pub fn rename(code: TokenStream) -> TokenStream {
    name_fields(tokens::replace(code, "self", &|old| renamed(old).into()))
}

/// Whether the code may move `self`. A `{self}` in a string can't be renamed, so says no.
pub fn may_move(code: &TokenStream) -> bool {
    let moves = tokens::any(code.clone(), &mut |token| {
        if is_word(token.at(0), "move") {
            let rest = token.rest().iter().take_while(|&it| !is_punct(Some(it), ';'));
            return tokens::has_word(rest.cloned().collect(), "self");
        }
        let is_place = is_punct(token.at(1), '.')
            || ['*', '&', '?', '%'].iter().any(|&it| is_punct(token.at(-1), it));
        is_word(token.at(0), "self") && token.is_variable() && !is_place
    });
    moves && !tokens::any(code.clone(), &mut |token| token.formats("self"))
}

/// Turns `info!(?__self.n)` into `info!(self.n = ?__self.n)`.
fn name_fields(code: TokenStream) -> TokenStream {
    let tokens: Vec<_> = code.into_iter().collect();
    let named = tokens.iter().enumerate().map(|(index, token)| {
        let TokenTree::Group(group) = token else { return token.clone() };
        let name = match &tokens[..index] {
            [.., TokenTree::Ident(name), bang] if is_punct(Some(bang), '!') => name.to_string(),
            _ => String::new(),
        };
        let (is_span, inner) = (name.ends_with("span"), name_fields(group.stream()));
        let has_fields = is_span || EVENTS.contains(&&*name);
        with_stream(group, if has_fields { name_shorthands(inner, is_span) } else { inner }).into()
    });
    named.collect()
}

fn name_shorthands(arguments: TokenStream, is_span: bool) -> TokenStream {
    let tokens: Vec<_> = arguments.into_iter().collect();
    // What follows an event's message is formatted into it. A span's string is its name.
    let mut is_field = true;
    let arguments = tokens.split(|token| is_punct(Some(token), ',')).map(|argument| {
        let is_message =
            matches!(argument, [TokenTree::Literal(_)]) || is_punct(argument.get(1), '!');
        is_field &= is_span || !is_message;
        let has_sigil = ['?', '%'].iter().any(|&it| is_punct(argument.first(), it));
        let is_name = |it: &TokenTree| matches!(it, TokenTree::Ident(_)) || is_punct(Some(it), '.');
        match &argument[usize::from(has_sigil)..] {
            [root, fields @ ..]
                if is_field && is_word(Some(root), "__self") && fields.iter().all(is_name) =>
            {
                quote!(self #(#fields)* = #(#argument)*)
            }
            _ => quote!(#(#argument)*),
        }
    });
    quote!(#(#arguments),*)
}
