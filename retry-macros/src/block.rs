//! The input of `retry!`: options, then an async block.

use proc_macro2::{Group, Span, TokenStream, TokenTree};
use syn::{Error, Result};

use crate::tokens::{is_punct, is_word, pop_block};

pub struct Block {
    pub options: TokenStream,
    /// `async` or `async move`.
    pub keywords: TokenStream,
    pub code: Group,
}

impl Block {
    pub fn parse(input: TokenStream) -> Result<Self> {
        let mut tokens: Vec<_> = input.into_iter().collect();
        if is_punct(tokens.last(), ',') {
            tokens.pop();
        }
        let end = tokens.last().map_or_else(Span::call_site, TokenTree::span);
        let misuse = || {
            Error::new(
                end,
                "`retry!` takes options and then an async block, as in `retry!(steps = 3, async { … }).await`",
            )
        };
        let code = pop_block(&mut tokens).ok_or_else(misuse)?;
        let length = if is_word(tokens.last(), "move") { 2 } else { 1 };
        let keywords = tokens.split_off(tokens.len().saturating_sub(length));
        if !is_word(keywords.first(), "async") || is_punct(tokens.last(), '|') {
            return Err(misuse());
        }
        Ok(Self {
            options: tokens.into_iter().collect(),
            keywords: keywords.into_iter().collect(),
            code,
        })
    }
}
