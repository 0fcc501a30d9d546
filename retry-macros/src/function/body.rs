//! Finds the code to retry, inside whatever the user or another macro has put around it.

use proc_macro2::{Delimiter, Group, Ident, Span, TokenStream};
use quote::ToTokens;
use syn::parse::Parser;
use syn::{Block, Error, Expr, Local, Result, Signature, Stmt, Token};

use super::wrappers;
use crate::tokens::{self, has_word};

/// Marks the place of the code in its shell.
const HOLE: &str = "__retry_hole";

pub struct Body {
    /// The braces around what runs in each attempt.
    pub code: Group,
    /// The `let`s that run once, before the code.
    pub prelude: Vec<Local>,
    /// The `let`s with which another macro brings the arguments to the code. They may be rewritten.
    pub arguments: Vec<Local>,
    /// The function's statements, with a hole for the code. `None` if the code is all of them.
    shell: Option<TokenStream>,
}

impl Body {
    /// Code with nothing around it.
    pub fn bare(code: Group) -> Self {
        Self { code, prelude: Vec::new(), arguments: Vec::new(), shell: None }
    }

    pub fn find(sig: &Signature, block: &Group) -> Result<Self> {
        let is_async = sig.asyncness.is_some();
        if is_async && !wrappers::is_instrumented(block) {
            return Ok(Self::bare(block.clone()));
        }

        let mut stmts = Block::parse_within.parse2(block.stream())?;
        let (mut prelude, mut arguments) = (Vec::new(), Vec::new());
        let outer =
            if is_async { &mut stmts } else { returned_block(sig, &mut stmts, &mut prelude)? };
        let code = wrappers::users_code(sig, outer, &mut arguments);

        let hole = Expr::Verbatim(Ident::new(HOLE, Span::call_site()).into_token_stream());
        let taken = std::mem::replace(code, vec![Stmt::Expr(hole, None)]);
        let mut code = Group::new(Delimiter::Brace, stream_of(&taken));
        code.set_span(block.span());
        Ok(Self { code, prelude, arguments, shell: Some(stream_of(&stmts)) })
    }

    /// An option's expression, as it must be written beside the code.
    pub fn in_scope(&self, expr: &Expr) -> Expr {
        let tokens = wrappers::follow_renamed_receiver(expr.to_token_stream(), &self.arguments);
        syn::parse2(tokens.clone()).unwrap_or(Expr::Verbatim(tokens))
    }

    /// The function's statements, with `block` in the place of the code.
    pub fn fill(&self, block: TokenStream) -> TokenStream {
        let Some(shell) = &self.shell else { return block };
        let block = Group::new(Delimiter::Brace, block);
        let shell = wrappers::restore_arguments(shell.clone(), &self.arguments);
        tokens::replace(shell, HOLE, &|_| block.clone().into())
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
        if wrappers::is_from_async_trait(sig) {
            let message = format!(
                "under `#[async_trait]`, an attribute above this one hides the body of `{name}`: \
                 swap the two, so that `#[retry_on_conflict]` comes first"
            );
            return Error::new(Span::call_site(), message);
        }
        let message = format!(
            "`{name}` is not `async`: make it an `async fn`, or end it with an `async` block"
        );
        Error::new(sig.fn_token.span, message)
    };
    let Some((Stmt::Expr(tail, None), before)) = stmts.split_last_mut() else {
        return Err(not_async());
    };
    let block = wrappers::wrapped_async(tail).ok_or_else(not_async)?;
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

fn locals(stmts: &[Stmt]) -> impl Iterator<Item = Local> {
    stmts.iter().filter_map(|stmt| match stmt {
        Stmt::Local(local) => Some(local.clone()),
        _ => None,
    })
}
