//! The annotated function: parsed, checked, and split into the code to retry and the rest.

mod bindings;
mod body;
mod consumed;
mod output;
pub mod types;
mod wrappers;

use proc_macro2::{Delimiter, Group, Ident, Span, TokenStream, TokenTree};
use syn::parse::{ParseStream, Parser};
use syn::{Attribute, Error, Result, Signature, Token, Type, Visibility};

use crate::tokens::{is_punct, pop_block, with_stream};
pub use bindings::{Binding, Passing};
pub use body::Body;
pub use wrappers::written_name;

/// A function as it was written. Its body stays raw tokens.
pub struct Item {
    pub head: Head,
    pub inner_attrs: TokenStream,
    /// The braces and what they hold, less the inner attributes.
    pub block: Group,
}

pub struct Head {
    pub attrs: Vec<Attribute>,
    pub vis: Visibility,
    pub defaultness: Option<Token![default]>,
    pub sig: Signature,
}

/// A function that can be retried.
pub struct Function {
    /// Its parameters are made `mut` where an attempt must put them back.
    pub item: Item,
    pub body: Body,
    /// What one attempt returns, where the signature tells.
    pub output: Option<Type>,
    /// The variables from outside that the code to retry uses.
    pub bindings: Vec<Binding>,
}

impl Item {
    pub fn parse(item: TokenStream) -> Result<Self> {
        let mut tokens: Vec<_> = item.into_iter().collect();
        let block = pop_block(&mut tokens);
        if is_punct(tokens.last(), ';') {
            tokens.pop();
        }
        let head = Head::parse.parse2(tokens.into_iter().collect()).map_err(|_| {
            Error::new(
                Span::call_site(),
                "`#[retry_on_conflict]` goes on an async function; for a block, use `retry!`",
            )
        })?;
        let block = block.ok_or_else(|| {
            Error::new(
                head.sig.ident.span(),
                "there is no body to retry: put the attribute on each impl of this method",
            )
        })?;
        let (inner_attrs, block) = split_inner_attrs(block);
        Ok(Self { head, inner_attrs, block })
    }
}

impl Head {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        Ok(Self {
            attrs: input.call(Attribute::parse_outer)?,
            vis: input.parse()?,
            defaultness: input.parse()?,
            sig: input.parse()?,
        })
    }
}

impl Function {
    pub fn check(mut item: Item) -> Result<Self> {
        let mut body = Body::find(&item.head.sig, &item.block)?;
        let output = output::of_attempt(&item.head.sig)?;
        let bindings = bindings::collect(&mut item.head.sig, &mut body, output.as_ref());
        consumed::check(&item.head.sig.generics, &bindings, &body.code)?;
        Ok(Self { item, body, output, bindings })
    }

    pub fn binds(&self, name: &Ident) -> bool {
        self.bindings.iter().any(|binding| binding.name == *name)
    }
}

fn split_inner_attrs(block: Group) -> (TokenStream, Group) {
    let mut tokens: Vec<_> = block.stream().into_iter().collect();
    let is_attr = |attr: &&[TokenTree]| {
        is_punct(attr.first(), '#')
            && is_punct(attr.get(1), '!')
            && matches!(attr.get(2), Some(TokenTree::Group(it)) if it.delimiter() == Delimiter::Bracket)
    };
    match tokens.chunks(3).take_while(is_attr).count() {
        0 => (TokenStream::new(), block),
        count => {
            let rest = tokens.split_off(3 * count).into_iter().collect();
            (tokens.into_iter().collect(), with_stream(&block, rest))
        }
    }
}
