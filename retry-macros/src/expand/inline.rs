//! An attempt with no async block of its own, for a function that returns a borrow of a `&mut` argument.
//!
//! An async block could only capture that argument as `&T`, which needs `T: Sync` to be `Send`. So
//! the code stays in the function's own future, and its exits are rewritten:
//!
//! ```text
//! 'attempt: { let live = match get().await { Ok(it) => it, Err(e) => break 'attempt Err(e.into()) }; … }
//! ```

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::parse::Parser;
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, Item, Lifetime, Macro};

use crate::tokens::{self, is_punct, is_word};

/// Macros that hide no `?` or `return` of their own. Any other might, as `bail!` does.
#[rustfmt::skip]
const PLAIN_MACROS: &[&str] = &[
    "assert", "assert_eq", "assert_ne", "debug_assert", "format", "print", "println", "eprint", "eprintln",
    "write", "writeln", "matches", "panic", "todo", "unreachable", "vec", "json", "anyhow", "trace", "debug",
    "info", "warn", "error",
];

/// A labelled block of `before` and `code`. `None` unless every exit of the code is in plain sight.
pub fn attempt(before: &TokenStream, code: TokenStream) -> Option<TokenStream> {
    let mut stmts = Block::parse_within.parse2(code).ok()?;
    let label = Lifetime::new("'__retry_attempt", Span::mixed_site());
    let mut exits = Exits { label: &label, all_seen: true };
    for stmt in &mut stmts {
        exits.visit_stmt_mut(stmt);
    }
    exits.all_seen.then(|| quote!(#label: { #before { #(#stmts)* } }))
}

struct Exits<'a> {
    label: &'a Lifetime,
    all_seen: bool,
}

impl VisitMut for Exits<'_> {
    fn visit_item_mut(&mut self, item: &mut Item) {
        // It could be given the name of a plain one.
        self.all_seen &= !matches!(item, Item::Macro(_));
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        if matches!(expr, Expr::Closure(_) | Expr::Async(_) | Expr::Const(_)) {
            return;
        }
        self.all_seen &= !matches!(expr, Expr::Verbatim(_) | Expr::TryBlock(_));
        visit_mut::visit_expr_mut(self, expr);
        let label = self.label;
        *expr = Expr::Verbatim(match expr {
            Expr::Return(exit) => {
                let value = exit.expr.to_token_stream();
                quote_spanned!(Span::mixed_site()=> break #label (#value))
            }
            Expr::Try(exit) => {
                let value = &exit.expr;
                quote_spanned! {Span::mixed_site()=> (match (#value) {
                    ::core::result::Result::Ok(__retry_value) => __retry_value,
                    ::core::result::Result::Err(__retry_error) => {
                        break #label ::core::result::Result::Err(::core::convert::From::from(__retry_error));
                    }
                })}
            }
            _ => return,
        });
    }

    fn visit_macro_mut(&mut self, mac: &mut Macro) {
        let is_plain = |name: Option<&TokenTree>| PLAIN_MACROS.iter().any(|it| is_word(name, it));
        let may_exit = tokens::any(mac.tokens.clone(), &mut |token| {
            // tracing's `?field` follows a comma or an `=`, or nothing.
            let is_try = is_punct(token.at(0), '?')
                && !matches!(token.at(-1), None | Some(TokenTree::Punct(_)));
            let is_macro = matches!(token.at(0), Some(TokenTree::Ident(_)))
                && is_punct(token.at(1), '!')
                && matches!(token.at(2), Some(TokenTree::Group(_)));
            is_try || is_word(token.at(0), "return") || (is_macro && !is_plain(token.at(0)))
        });
        let name = mac.path.segments.last().map(|last| last.ident.clone().into());
        self.all_seen &= is_plain(name.as_ref()) && !may_exit;
    }
}
