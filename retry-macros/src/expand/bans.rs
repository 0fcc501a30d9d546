//! Lets a team's clippy ban `Api::replace` and `Api::replace_status` everywhere but in retried code.
//!
//! The lint is allowed on each such call alone, so that other bans hold in the rest of its statement.
//! Stable Rust takes an attribute on few expressions, but an argument is one of them:
//!
//! ```text
//! identity(#[allow(clippy::disallowed_methods)] api.replace(name, &params, &live)).await
//! ```

use std::mem::take;

use proc_macro2::{Delimiter, Group, Ident, Span, TokenStream, TokenTree};
use quote::{quote, quote_spanned};
use syn::parse::Parser;
use syn::spanned::Spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, Item, Macro, Stmt, parse_quote};

use crate::options::ungroup;
use crate::tokens;

/// Macros that are lifted whole. Another may match its tokens or declare variables, so it is left alone.
const PLAIN_MACROS: &[&str] = &["join", "try_join", "select", "select_biased", "matches"];

pub fn lift(code: TokenStream) -> TokenStream {
    let stmts = names_replace(code.clone()).then(|| Block::parse_within.parse2(code.clone()));
    let Some(Ok(mut stmts)) = stmts else { return code };
    for stmt in &mut stmts {
        Lift.visit_stmt_mut(stmt);
    }
    quote!(#(#stmts)*)
}

struct Lift;

impl VisitMut for Lift {
    /// A nested function can be called from anywhere.
    fn visit_item_mut(&mut self, _: &mut Item) {}

    fn visit_stmt_mut(&mut self, stmt: &mut Stmt) {
        let Stmt::Macro(it) = stmt else { return visit_mut::visit_stmt_mut(self, stmt) };
        if is_lifted(&it.mac) {
            let (attrs, allow, mac, semicolon) = (&it.attrs, allow(), &it.mac, &it.semi_token);
            *stmt = parse_quote!(#(#attrs)* #allow { #mac #semicolon });
        }
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        visit_mut::visit_expr_mut(self, expr);
        // The number of arguments tells kube's `replace` from that of `str`, `Option` or `mem`.
        let (attrs, end) = match expr {
            Expr::MethodCall(it) if is_replace(&it.method) && it.args.len() == 3 => {
                (take(&mut it.attrs), it.paren_token.span.join())
            }
            Expr::Call(it) if is_path_to_replace(&it.func) && it.args.len() == 4 => {
                (take(&mut it.attrs), it.paren_token.span.join())
            }
            Expr::Macro(it) if is_lifted(&it.mac) => {
                let (attrs, end) = (take(&mut it.attrs), it.mac.delimiter.span().join());
                // The compiler ignores an attribute on the macro itself.
                *expr = parse_quote!((#expr));
                (attrs, end)
            }
            _ => return,
        };
        *expr = Expr::Verbatim(allowed(&quote!(#(#attrs)*), expr, end));
    }
}

fn is_lifted(mac: &Macro) -> bool {
    let name = mac.path.segments.last().map(|last| &last.ident);
    PLAIN_MACROS.iter().any(|plain| name.is_some_and(|name| name == plain))
        && names_replace(mac.tokens.clone())
}

/// It starts and ends where `call` does, so the compiler's messages point at the same code.
fn allowed(attrs: &TokenStream, call: &Expr, end: Span) -> TokenStream {
    let allow = allow();
    let mut argument = Group::new(Delimiter::Parenthesis, quote!(#allow #call));
    argument.set_span(end);
    quote_spanned!(call.span()=> #attrs ::core::convert::identity #argument)
}

fn allow() -> TokenStream {
    quote!(#[allow(clippy::disallowed_methods)])
}

fn is_replace(name: &Ident) -> bool {
    name == "replace" || name == "replace_status"
}

fn is_path_to_replace(function: &Expr) -> bool {
    let Expr::Path(it) = ungroup(function) else { return false };
    it.path.segments.last().is_some_and(|last| is_replace(&last.ident))
}

fn names_replace(code: TokenStream) -> bool {
    tokens::any(
        code,
        &mut |token| matches!(token.at(0), Some(TokenTree::Ident(it)) if is_replace(it)),
    )
}
