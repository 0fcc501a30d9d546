//! Finds the code to retry, inside whatever the user or another macro has put around it.

use proc_macro2::{Delimiter, Group, Ident, Span, TokenStream};
use quote::ToTokens;
use syn::parse::Parser;
use syn::{Block, Error, Expr, ExprAsync, Local, Pat, Result, Signature, Stmt, Token};

use crate::tokens::{self, has_word, is_word};

/// Marks the place of the code in its shell.
const HOLE: &str = "__retry_hole";

/// The variable in which `#[tracing::instrument]` leaves the body.
const INSTRUMENTED: &str = "__tracing_instrument_future";

/// The variable whose initialiser `#[async_trait]` makes of the body.
const ASYNC_TRAIT_RESULT: &str = "__ret";

pub struct Body {
    /// The braces around what runs in each attempt.
    pub code: Group,
    /// The `let`s that run once, before the code.
    pub prelude: Vec<Local>,
    /// The function's statements, with a hole for the code. `None` if the code is all of them.
    shell: Option<TokenStream>,
}

impl Body {
    pub fn find(sig: &Signature, block: &Group) -> Result<Self> {
        let is_async = sig.asyncness.is_some();
        if is_async && !block.stream().into_iter().any(|token| is_word(Some(&token), INSTRUMENTED))
        {
            return Ok(Self { code: block.clone(), prelude: Vec::new(), shell: None });
        }

        let mut stmts = Block::parse_within.parse2(block.stream())?;
        let mut prelude = Vec::new();
        let mut code =
            if is_async { &mut stmts } else { returned_block(sig, &mut stmts, &mut prelude)? };
        code = inside_instrument(code);
        if sig.generics.lifetimes().any(|param| param.lifetime.ident == "async_trait") {
            code = inside_instrument(inside_async_trait(code, &mut prelude));
        }

        let hole = Expr::Verbatim(Ident::new(HOLE, Span::call_site()).into_token_stream());
        let taken = std::mem::replace(code, vec![Stmt::Expr(hole, None)]);
        let mut code = Group::new(Delimiter::Brace, stream_of(&taken));
        code.set_span(block.span());
        Ok(Self { code, prelude, shell: Some(stream_of(&stmts)) })
    }

    /// The function's statements, with `block` in the place of the code.
    pub fn fill(&self, block: TokenStream) -> TokenStream {
        let Some(shell) = &self.shell else { return block };
        let block = Group::new(Delimiter::Brace, block);
        tokens::replace(shell.clone(), HOLE, &|_| block.clone().into())
    }
}

fn stream_of(stmts: &[Stmt]) -> TokenStream {
    stmts.iter().map(ToTokens::to_token_stream).collect()
}

/// The async block that a function which isn't `async` ends with.
fn returned_block<'a>(
    sig: &Signature,
    stmts: &'a mut [Stmt],
    prelude: &mut Vec<Local>,
) -> Result<&'a mut Vec<Stmt>> {
    let name = &sig.ident;
    let not_async = || {
        let message = format!(
            "`{name}` is not `async`: make it an `async fn`, or end it with an `async` block"
        );
        Error::new(sig.fn_token.span, message)
    };
    let Some((Stmt::Expr(tail, None), before)) = stmts.split_last_mut() else {
        return Err(not_async());
    };
    let block = wrapped_async(tail).ok_or_else(not_async)?;
    if let Some(early) = before
        .iter()
        .find(|stmt| !matches!(stmt, Stmt::Item(_)) && has_word(stmt.to_token_stream(), "return"))
    {
        let message = "a future returned early would not be retried: move this into the `async` block, or use `retry!`";
        return Err(Error::new_spanned(early, message));
    }
    prelude.extend(locals(before));
    // The loop holds the variables between attempts, so the block must own them.
    block.capture.get_or_insert_with(<Token![move]>::default);
    Ok(&mut block.block.stmts)
}

/// An async block, alone or in a wrapper that leaves its output as it is.
fn wrapped_async(expr: &mut Expr) -> Option<&mut ExprAsync> {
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

fn inside_async_trait<'a>(stmts: &'a mut Vec<Stmt>, prelude: &mut Vec<Local>) -> &'a mut Vec<Stmt> {
    let Some(index) = position_of(stmts, ASYNC_TRAIT_RESULT) else { return stmts };
    prelude.extend(locals(&stmts[..index]));
    descend(stmts, |stmts| match initialiser(&mut stmts[index])? {
        Expr::Block(block) => Some(&mut block.block.stmts),
        _ => None,
    })
}

/// Goes inside the span, so that there is one for the call, as when the attributes are swapped.
fn inside_instrument(stmts: &mut Vec<Stmt>) -> &mut Vec<Stmt> {
    let Some(index) = position_of(stmts, INSTRUMENTED) else { return stmts };
    let future = descend(stmts, |stmts| {
        Some(&mut wrapped_async(initialiser(&mut stmts[index])?)?.block.stmts)
    });

    // With `err` or `ret`, it awaits the body and then logs the result.
    descend(future, |stmts| {
        let logs = |stmt: &Stmt| compact(stmt).contains("::tracing::event!(target:");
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

/// Takes `step` if it leads somewhere. Retrying the whole of an unfamiliar shape is still right.
fn descend(
    stmts: &mut Vec<Stmt>,
    step: impl Fn(&mut Vec<Stmt>) -> Option<&mut Vec<Stmt>>,
) -> &mut Vec<Stmt> {
    if step(stmts).is_none() {
        return stmts;
    }
    step(stmts).expect("it led somewhere a moment ago")
}

fn locals(stmts: &[Stmt]) -> impl Iterator<Item = Local> {
    stmts.iter().filter_map(|stmt| match stmt {
        Stmt::Local(local) => Some(local.clone()),
        _ => None,
    })
}

fn position_of(stmts: &[Stmt], variable: &str) -> Option<usize> {
    stmts.iter().position(|stmt| {
        let Stmt::Local(Local { pat, .. }) = stmt else { return false };
        let pat = if let Pat::Type(typed) = pat { &*typed.pat } else { pat };
        matches!(pat, Pat::Ident(binding) if binding.ident == variable)
    })
}

fn initialiser(stmt: &mut Stmt) -> Option<&mut Expr> {
    let Stmt::Local(local) = stmt else { return None };
    Some(&mut *local.init.as_mut()?.expr)
}

fn compact(code: &impl ToTokens) -> String {
    code.to_token_stream().to_string().split_whitespace().collect()
}
