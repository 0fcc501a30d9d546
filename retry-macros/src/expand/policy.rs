//! The options, as an expression of type `Policy`.

use std::time::Duration;

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::Expr;

use super::Paths;
use crate::options::{Options, Setting, Source};

/// A constant, unless it starts from a `policy =` that is known only at run time.
pub fn value(
    options: &Options,
    start: Option<&Expr>,
    observer: Option<&Expr>,
    paths: &Paths,
) -> TokenStream {
    let Paths { runtime, private, .. } = paths;
    let start = start.map_or_else(
        || quote!(#runtime::Policy::DEFAULT),
        |policy| quote!(::core::convert::identity::<#runtime::Policy>(#policy)),
    );
    let mut chain = Chain { private, expr: start };
    chain.number("steps", options.steps.as_ref(), "u32");
    chain.duration("base", options.base.as_ref());
    chain.number("factor", options.factor.as_ref(), "f64");
    chain.duration("cap", options.cap.as_ref());
    chain.number("jitter", options.jitter.as_ref(), "f64");
    chain.duration("timeout", options.timeout.as_ref());
    if let Some(classes) = &options.on {
        let classes = classes.iter().map(variant);
        chain.set("on", &quote!(&[#(#runtime::Class::#classes),*]));
    }
    // A reference to a constant takes one word of the future, where a value takes a dozen.
    if options.policy.is_none() || options.names_policy() {
        let expr = &chain.expr;
        chain.expr = quote!((const { #expr }));
    }
    if let Some(observer) = observer {
        chain.set("observe", &observer.to_token_stream());
    }
    chain.expr
}

/// Calls of `Policy`'s builder methods.
struct Chain<'a> {
    private: &'a TokenStream,
    expr: TokenStream,
}

impl Chain<'_> {
    fn number(&mut self, option: &str, setting: Option<&Setting<impl ToTokens>>, ty: &str) {
        let Some(Setting { source, span, .. }) = setting else { return };
        let (private, ty) = (self.private, format_ident!("{ty}"));
        // The runtime's range check panics at the span of its call, so that is the value's.
        let check = format_ident!("valid_{option}", span = *span);
        let checked = |value| {
            let call = quote_spanned!(*span=> #check(#value));
            quote!({ use #private::#check; #call })
        };
        // `cargo check` evaluates a `const` item, but only a `const` block can name `Self`.
        let value = match source {
            Source::Keyword => return self.keyword(option),
            Source::Literal(value) => {
                let checked = checked(value.to_token_stream());
                quote!({ const VALUE: ::core::primitive::#ty = #checked; VALUE })
            }
            Source::Constant(expr) => {
                let cast = (ty == "f64").then(|| quote!(as ::core::primitive::f64));
                let checked = checked(quote!((#expr) #cast));
                quote!(const #checked)
            }
        };
        self.set(option, &value);
    }

    fn duration(&mut self, option: &str, setting: Option<&Setting<Duration>>) {
        match setting.map(|setting| &setting.source) {
            None => {}
            Some(Source::Keyword) => self.keyword(option),
            Some(Source::Literal(duration)) => {
                let (seconds, nanos) = (duration.as_secs(), duration.subsec_nanos());
                self.set(option, &quote!(::core::time::Duration::new(#seconds, #nanos)));
            }
            Some(Source::Constant(expr)) => self.set(option, &quote!(const { #expr })),
        }
    }

    fn keyword(&mut self, option: &str) {
        let function = match option {
            "steps" => quote!(unlimited_steps),
            "base" => quote!(adaptive_base),
            _ => quote!(full_jitter),
        };
        let Self { private, expr } = self;
        *expr = quote!(#private::#function(#expr));
    }

    fn set(&mut self, option: &str, value: &TokenStream) {
        let method = format_ident!("{option}");
        self.expr.extend(quote!(.#method(#value)));
    }
}

/// `already_exists` is `Class::AlreadyExists`.
fn variant(class: &Ident) -> Ident {
    let name = class.to_string();
    let words = name.split('_').map(|word| word[..1].to_uppercase() + &word[1..]);
    format_ident!("{}", words.collect::<String>())
}
