//! What may stand around the user's code: `Box::pin` and its kin, and what `#[async_trait]` and
//! `#[tracing::instrument]` make of a function when they run first. A shape of theirs that isn't
//! recognised is retried whole, which is still right.
//!
//! ```text
//! fn f<'async_trait>(&self, a: A) -> Pin<Box<…>> {
//!     Box::pin(async move { let __self = self; let a = a; let __ret: R = { BODY }; __ret })
//! }
//!
//! async fn f() -> R {
//!     let __tracing_instrument_future = async move { BODY };   // or, with `err` or `ret`:
//!     let __tracing_instrument_future = async move { match async move { BODY }.await { … } };
//!     …
//! }
//! ```

use std::slice;

use proc_macro2::{Group, Ident, Span, TokenStream, TokenTree};
use quote::ToTokens;
use syn::{Expr, ExprAsync, Local, Pat, Signature, Stmt};

use crate::tokens::{self, compact, is_word, with_stream};

const INSTRUMENTED: &str = "__tracing_instrument_future";
const ASYNC_TRAIT_RESULT: &str = "__ret";
const ASYNC_TRAIT_RECEIVER: &str = "__self";

/// Marks the place of one of the `let`s.
const ARGUMENT: &str = "__retry_argument";

pub fn is_instrumented(block: &Group) -> bool {
    block.stream().into_iter().any(|token| is_word(Some(&token), INSTRUMENTED))
}

pub fn is_from_async_trait(sig: &Signature) -> bool {
    sig.generics.lifetimes().any(|param| param.lifetime.ident == "async_trait")
}

/// The user's own statements. Takes out the `let`s that bring the arguments to them.
pub fn users_code<'a>(
    sig: &Signature,
    stmts: &'a mut Vec<Stmt>,
    arguments: &mut Vec<Local>,
) -> &'a mut Vec<Stmt> {
    let stmts = inside_instrument(stmts);
    if is_from_async_trait(sig) {
        return inside_instrument(inside_async_trait(stmts, arguments));
    }
    stmts
}

/// Puts back what [`users_code`] took out.
pub fn restore_arguments(shell: TokenStream, arguments: &[Local]) -> TokenStream {
    fn restore(shell: TokenStream, arguments: &mut slice::Iter<'_, Local>) -> TokenStream {
        let restored = shell.into_iter().map(|token| match token {
            TokenTree::Group(it) => {
                with_stream(&it, restore(it.stream(), arguments)).to_token_stream()
            }
            TokenTree::Ident(it) if it == ARGUMENT => arguments.next().to_token_stream(),
            token => token.into(),
        });
        restored.collect()
    }
    restore(shell, &mut arguments.iter())
}

/// Whether this is the name that `#[async_trait]` gives to `self`.
pub fn is_renamed_receiver(name: &Ident) -> bool {
    name == ASYNC_TRAIT_RECEIVER
}

/// A variable's name as the user wrote it.
pub fn written_name(name: &Ident) -> String {
    if is_renamed_receiver(name) { "self".to_owned() } else { name.to_string() }
}

/// An option's expression, for use beside the body. `#[async_trait]` doesn't see the options.
pub fn follow_renamed_receiver(expr: TokenStream, arguments: &[Local]) -> TokenStream {
    let renamed = arguments.iter().find_map(|local| match &local.pat {
        Pat::Ident(binding) if is_renamed_receiver(&binding.ident) => Some(binding.ident.span()),
        _ => None,
    });
    let Some(hygiene) = renamed else { return expr };
    tokens::replace(expr, "self", &|old| {
        Ident::new(ASYNC_TRAIT_RECEIVER, Span::located_at(&hygiene, old.span())).into()
    })
}

/// An async block, alone or in a wrapper that leaves its output as it is.
pub fn wrapped_async(expr: &mut Expr) -> Option<&mut ExprAsync> {
    const ADAPTERS: [&str; 4] = ["boxed", "boxed_local", "instrument", "in_current_span"];
    match expr {
        Expr::Async(block) => Some(block),
        Expr::Group(group) => wrapped_async(&mut group.expr),
        Expr::Paren(paren) => wrapped_async(&mut paren.expr),
        Expr::MethodCall(call) if ADAPTERS.iter().any(|it| call.method == it) => {
            wrapped_async(&mut call.receiver)
        }
        Expr::Call(call) if compact(&call.func).ends_with("Box::pin") => {
            wrapped_async(call.args.first_mut()?)
        }
        _ => None,
    }
}

fn inside_async_trait<'a>(
    stmts: &'a mut Vec<Stmt>,
    arguments: &mut Vec<Local>,
) -> &'a mut Vec<Stmt> {
    let Some(index) = position_of(stmts, ASYNC_TRAIT_RESULT) else { return stmts };
    if assigned_block(&mut stmts[index]).is_none() {
        return stmts;
    }
    let mark = Ident::new(ARGUMENT, Span::call_site());
    for stmt in &mut stmts[..index] {
        if let Stmt::Local(local) = stmt {
            arguments.push(local.clone());
            *stmt = Stmt::Expr(Expr::Verbatim(mark.to_token_stream()), None);
        }
    }
    descend(stmts, |stmts| assigned_block(&mut stmts[index]))
}

/// Goes inside the span, so that there is one for the call, as when the attributes are swapped.
fn inside_instrument(stmts: &mut Vec<Stmt>) -> &mut Vec<Stmt> {
    let Some(index) = position_of(stmts, INSTRUMENTED) else { return stmts };
    let future = descend(stmts, |stmts| {
        Some(&mut wrapped_async(initialiser(&mut stmts[index])?)?.block.stmts)
    });

    // With `err` or `ret`, it awaits the body and then logs the result.
    descend(future, |stmts| {
        // Before 0.1.29, the path has no `::` in front.
        let logs = |stmt: &Stmt| compact(stmt).contains("tracing::event!(target:");
        if !matches!(&stmts[..], [last] | [_, last] | [_, last, _] if logs(last)) {
            return None;
        }
        let awaited = match &mut stmts[0] {
            Stmt::Expr(Expr::Match(it), None) => &mut *it.expr,
            first => initialiser(first)?,
        };
        let Expr::Await(awaited) = awaited else { return None };
        Some(&mut wrapped_async(&mut awaited.base)?.block.stmts)
    })
}

/// Takes `step` if it leads somewhere.
fn descend(
    stmts: &mut Vec<Stmt>,
    step: impl Fn(&mut Vec<Stmt>) -> Option<&mut Vec<Stmt>>,
) -> &mut Vec<Stmt> {
    if step(stmts).is_none() {
        return stmts;
    }
    step(stmts).expect("it led somewhere a moment ago")
}

fn position_of(stmts: &[Stmt], variable: &str) -> Option<usize> {
    stmts.iter().position(|stmt| {
        let Stmt::Local(Local { pat, .. }) = stmt else { return false };
        let pat = if let Pat::Type(typed) = pat { &*typed.pat } else { pat };
        matches!(pat, Pat::Ident(binding) if binding.ident == variable)
    })
}

fn assigned_block(stmt: &mut Stmt) -> Option<&mut Vec<Stmt>> {
    let Expr::Block(block) = initialiser(stmt)? else { return None };
    Some(&mut block.block.stmts)
}

fn initialiser(stmt: &mut Stmt) -> Option<&mut Expr> {
    let Stmt::Local(local) = stmt else { return None };
    Some(&mut *local.init.as_mut()?.expr)
}
