//! Lets a team's clippy ban `Api::replace` and `Api::replace_status` everywhere but in retried code.
//!
//! The lint is allowed on each such call alone, so that other bans hold in the rest of its statement.
//! Stable Rust takes an attribute on few expressions, but an argument is one of them:
//!
//! ```text
//! unchanged(#[allow(clippy::disallowed_methods)] api.replace(name, &params, &live)).await
//! ```

use std::mem::{replace, take};

use proc_macro2::{Delimiter, Group, Ident, TokenStream, TokenTree};
use quote::quote;
use syn::parse::Parser;
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, ExprMacro, Item, Macro, Stmt, StmtMacro, Token, parse_quote};

use crate::options::ungroup;
use crate::tokens::{self, compact, ends_in, is_punct};

const BANNED: &[&str] = &["replace", "replace_status"];

/// Macros that are lifted whole. Another may match its tokens or declare variables, so it is left alone.
const PLAIN_MACROS: &[&str] = &["join", "try_join", "select", "select_biased", "matches"];

pub fn lift(code: TokenStream, private: &TokenStream) -> TokenStream {
    let stmts = may_replace(code.clone()).then(|| Block::parse_within.parse2(code.clone()));
    let Some(Ok(mut stmts)) = stmts else { return code };
    for stmt in &mut stmts {
        Lift { private, is_awaited: false }.visit_stmt_mut(stmt);
    }
    quote!(#(#stmts)*)
}

struct Lift<'a> {
    private: &'a TokenStream,
    /// Whether the expression at hand is the operand of `.await`.
    is_awaited: bool,
}

impl VisitMut for Lift<'_> {
    /// A nested function can be called from anywhere.
    fn visit_item_mut(&mut self, _: &mut Item) {}

    fn visit_stmt_mut(&mut self, stmt: &mut Stmt) {
        match stmt {
            // The compiler ignores an attribute on the macro itself.
            Stmt::Macro(StmtMacro { attrs, mac, semi_token }) if is_lifted(mac) => {
                let allow = allow();
                *stmt = parse_quote!(#(#attrs)* #allow { #mac #semi_token });
            }
            // A call whose result is dropped sends nothing, and must keep its `must_use` warning.
            Stmt::Expr(dropped @ (Expr::MethodCall(_) | Expr::Call(_)), Some(_)) => {
                visit_mut::visit_expr_mut(self, dropped);
            }
            stmt => visit_mut::visit_stmt_mut(self, stmt),
        }
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        let is_awaited = replace(&mut self.is_awaited, matches!(expr, Expr::Await(_)));
        visit_mut::visit_expr_mut(self, expr);
        let allow = allow();
        // Another type's `replace` is left alone where that shows, since the wrapper hides from it
        // the type that is expected.
        let may_be_kubes = |args: &Punctuated<Expr, Token![,]>, count| {
            args.len() == count && (is_awaited || may_be_params(&args[count - 2]))
        };
        let (attrs, end) = match expr {
            Expr::MethodCall(it) if is_replace(&it.method) && may_be_kubes(&it.args, 3) => {
                (take(&mut it.attrs), it.paren_token.span.join())
            }
            Expr::Call(it) if is_path_to_replace(&it.func) && may_be_kubes(&it.args, 4) => {
                (take(&mut it.attrs), it.paren_token.span.join())
            }
            Expr::Macro(ExprMacro { attrs, mac }) if is_lifted(mac) => {
                return *expr = parse_quote!(#(#attrs)* ({ #allow { #mac } }));
            }
            _ => return,
        };
        // It starts and ends where the call does, so the compiler's messages point at the same code.
        let (private, start) = (self.private, expr.span());
        let function = quote!(#private::unchanged).into_iter().map(|mut token| {
            let is_name = !matches!(token, TokenTree::Punct(_));
            token.set_span(if is_name { token.span().located_at(start) } else { start });
            token
        });
        let mut argument = Group::new(Delimiter::Parenthesis, quote!(#allow #expr));
        argument.set_span(end);
        *expr = Expr::Verbatim(quote!(#(#attrs)* #(#function)* #argument));
    }
}

fn is_lifted(mac: &Macro) -> bool {
    ends_in(&mac.path, PLAIN_MACROS) && may_replace(mac.tokens.clone())
}

fn allow() -> TokenStream {
    quote!(#[allow(clippy::disallowed_methods)])
}

fn is_replace(name: &Ident) -> bool {
    BANNED.iter().any(|banned| name == banned)
}

fn may_be_params(argument: &Expr) -> bool {
    let text = compact(argument).to_lowercase();
    text.starts_with('&') || text.contains("param") || text.ends_with("pp")
}

fn is_path_to_replace(function: &Expr) -> bool {
    let Expr::Path(it) = ungroup(function) else { return false };
    ends_in(&it.path, BANNED)
}

/// Whether the name is called with three arguments or more, as far as commas tell.
fn may_replace(code: TokenStream) -> bool {
    tokens::any(code, &mut |token| match (token.at(0), token.at(1)) {
        (Some(TokenTree::Ident(name)), Some(TokenTree::Group(arguments))) if is_replace(name) => {
            let arguments: Vec<_> = arguments.stream().into_iter().collect();
            let arguments = arguments.split(|token| is_punct(Some(token), ','));
            arguments.filter(|it| !it.is_empty()).count() >= 3
        }
        _ => false,
    })
}
