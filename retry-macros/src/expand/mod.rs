//! From each macro's input to its output.

mod arguments;
mod attempts;
mod bans;
mod helpers;
mod inline;
mod paths;
mod policy;
mod receiver;
mod rules;

use proc_macro2::{Group, Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::parse::{ParseStream, Parser};
use syn::spanned::Spanned;
use syn::{Error, Expr, Token};

use crate::block::Block;
use crate::function::{Body, Function, Head, Item};
use crate::options::{Options, Usage, ungroup};
use crate::tokens::with_stream;
use crate::{describe, warnings};
use attempts::Attempts;
use paths::Paths;

pub fn attribute(options: TokenStream, item: &TokenStream) -> TokenStream {
    let (options, mut errors) = Options::parse(options, Usage::Retry);
    let mut attempt = options.attempt.as_ref();
    match Item::parse(item.clone()).and_then(Function::check) {
        Ok(function) => match attempt.take_if(|name| function.binds(name)) {
            None if errors.is_empty() => return retried(&options, &function),
            None => {}
            Some(name) => errors.push(Error::new(
                name.span(),
                format!("`attempt = {name}` would hide the variable `{name}`: choose another name"),
            )),
        },
        Err(error) => errors.push(error),
    }

    // The function is still emitted, so that its callers raise no errors of their own.
    let errors = errors.iter().map(Error::to_compile_error);
    let item = Item::parse(item.clone()).map_or_else(
        |_| item.clone(),
        |item| emit(&item, &TokenStream::new(), &unretried(attempt, &item.block)),
    );
    quote!(#(#errors)* #item)
}

fn retried(options: &Options, function: &Function) -> TokenStream {
    let Function { item, body, output, bindings } = function;
    let warnings = warnings::emit(|| warnings::find(options, &body.code, Some(bindings)));
    let attempts = Attempts {
        options,
        site: item.head.sig.ident.unraw().to_string().to_token_stream(),
        body,
        output: output.as_ref(),
        output_span: output.as_ref().map_or_else(|| item.head.sig.output.span(), Spanned::span),
        bindings,
    };
    let attempts = attempts.expand();
    emit(item, &describe::docs(options), &body.fill(quote!(#warnings #attempts)))
}

fn emit(item: &Item, more_attrs: &TokenStream, stmts: &TokenStream) -> TokenStream {
    let Item { head: Head { attrs, vis, defaultness, sig }, inner_attrs, block } = item;
    let block = with_stream(block, quote!(#inner_attrs #stmts));
    quote!(#(#attrs)* #more_attrs #vis #defaultness #sig #block)
}

/// The code to emit beside an error, which may still read the `attempt` name.
fn unretried(attempt: Option<&Ident>, code: &Group) -> TokenStream {
    let attempt = attempt.into_iter();
    let stmts = code.stream();
    quote!(#(let #attempt = 1_u32; let _ = #attempt;)* #stmts)
}

pub fn retry(input: TokenStream) -> TokenStream {
    let Block { options, keywords, code } = match Block::parse(input) {
        Ok(block) => block,
        Err(error) => return error.into_compile_error(),
    };
    let (options, errors) = Options::parse(options, Usage::Retry);
    if !errors.is_empty() {
        let stmts = unretried(options.attempt.as_ref(), &code);
        return beside_errors(&errors, &quote!(#keywords { #stmts }));
    }
    let warnings = warnings::emit(|| warnings::find(&options, &code, None));
    let attempts = Attempts {
        options: &options,
        site: quote!({
            fn here() {}
            ::core::any::type_name_of_val(&here)
        }),
        body: &Body::bare(code.clone()),
        output: None,
        output_span: code.span(),
        bindings: &[],
    };
    let attempts = attempts.expand();
    quote!(#keywords { #warnings #attempts })
}

pub fn policy(input: TokenStream) -> TokenStream {
    let (options, errors) = Options::parse(input, Usage::Policy);
    if !errors.is_empty() {
        return beside_errors(&errors, &TokenStream::new());
    }
    policy::value(&options, &Paths::new(&options))
}

pub fn classify(input: TokenStream) -> TokenStream {
    let usage = "`classify!` takes an error, as in `classify!(&error)`";
    let ([error], options) = match operands(input, usage) {
        Ok(parts) => parts,
        Err(error) => return error.into_compile_error(),
    };
    let (options, errors) = Options::parse(options, Usage::Classify);
    if !errors.is_empty() {
        return beside_errors(&errors, &TokenStream::new());
    }
    let Paths { private, status_reader, .. } = Paths::new(&options);
    quote_spanned! {generated_at(error.span())=>
        #private::class_of(#private::Referent::of(&(#error)).peel().peel().peel().get(), #status_reader, #private::answers!(one))
    }
}

pub fn retrying(input: TokenStream) -> TokenStream {
    let usage = "`retrying!` takes an `Api` and a policy, as in `retrying!(api, Policy::DEFAULT)`";
    let ([api, policy], options) = match operands(input, usage) {
        Ok(parts) => parts,
        Err(error) => return error.into_compile_error(),
    };
    let (options, errors) = Options::parse(options, Usage::Helpers);
    if !errors.is_empty() {
        return beside_errors(&errors, &TokenStream::new());
    }
    let options = Options { policy: Some(ungroup(&policy).clone()), ..options };
    let paths = Paths::new(&options);
    let policy = rules::checked_policy(&options, options.policy.as_ref(), &paths);
    helpers::expand(&api, &rules::terms(&options, &policy, &quote!("retrying"), &paths), &paths)
}

/// Splits off the `N` expressions that come before the options.
fn operands<const N: usize>(
    input: TokenStream,
    usage: &str,
) -> syn::Result<([Expr; N], TokenStream)> {
    let split = |input: ParseStream<'_>| {
        let mut operands = Vec::new();
        for _ in 0..N {
            match input.parse()? {
                Expr::Assign(option) => return Err(Error::new_spanned(option.left, usage)),
                operand => operands.push(operand),
            }
            if !input.is_empty() {
                input.parse::<Token![,]>()?;
            }
        }
        Ok((operands.try_into().map_err(|_| input.error(usage))?, input.parse()?))
    };
    split.parse2(input).map_err(|error| Error::new(error.span(), usage))
}

fn beside_errors(errors: &[Error], expr: &TokenStream) -> TokenStream {
    let errors = errors.iter().map(Error::to_compile_error);
    quote!({ #(#errors)* #expr })
}

/// A span for generated code: hygienic and unlinted, with its errors shown at the user's `span`.
fn generated_at(span: Span) -> Span {
    Span::mixed_site().located_at(span)
}
