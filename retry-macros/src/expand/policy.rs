//! The options, as an expression of type `Policy`.

use std::time::Duration;

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::Expr;

use super::{Paths, generated_at};
use crate::options::{Name, Options, Setting, Source};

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
    chain.steps(options.steps.as_ref(), options.timeout.is_some());
    chain.duration(Name::Base, options.base.as_ref(), Some("adaptive_base"));
    chain.float(Name::Factor, options.factor.as_ref(), None);
    chain.duration(Name::Cap, options.cap.as_ref(), None);
    chain.float(Name::Jitter, options.jitter.as_ref(), Some("full_jitter"));
    chain.duration(Name::Timeout, options.timeout.as_ref(), None);
    if let Some(classes) = &options.on {
        let classes = classes.iter().map(variant);
        chain.set(Name::On, &quote!(&[#(#runtime::Class::#classes),*]));
    }
    // A reference to a constant takes one word of the future, where a value takes a dozen.
    if options.policy.is_none() || options.names_policy() {
        let expr = &chain.expr;
        chain.expr = quote!((const { #expr }));
    }
    if let Some(observer) = observer {
        chain.set(Name::Observe, &observer.to_token_stream());
    }
    chain.expr
}

/// Calls of `Policy`'s builder methods.
struct Chain<'a> {
    private: &'a TokenStream,
    expr: TokenStream,
}

impl Chain<'_> {
    fn steps(&mut self, setting: Option<&Setting<u32>>, has_bound: bool) {
        let Some(&Setting { ref source, span, .. }) = setting else { return };
        let private = self.private;
        let value = match source {
            Source::Keyword if has_bound => return self.apply("unlimited_steps", span),
            Source::Keyword => return self.apply("unlimited_until_timeout", span),
            Source::Literal(steps) => {
                literal(&quote!(u32), &self.call("valid_steps", &quote!(#steps), span))
            }
            Source::Constant(expr) => {
                let wide = quote!(#private::integer(#expr) as ::core::primitive::i128);
                let checked = self.call("valid_wide_steps", &wide, span);
                quote!(const #checked)
            }
        };
        self.set(Name::Steps, &value);
    }

    fn float(&mut self, option: Name, setting: Option<&Setting<f64>>, keyword: Option<&str>) {
        let Some(&Setting { ref source, span, .. }) = setting else { return };
        let check = &format!("valid_{option}");
        let value = match source {
            Source::Keyword => return keyword.into_iter().for_each(|it| self.apply(it, span)),
            Source::Literal(value) => {
                literal(&quote!(f64), &self.call(check, &quote!(#value), span))
            }
            Source::Constant(expr) => {
                let checked = self.call(check, &quote!((#expr) as ::core::primitive::f64), span);
                quote!(const #checked)
            }
        };
        self.set(option, &value);
    }

    fn duration(
        &mut self,
        option: Name,
        setting: Option<&Setting<Duration>>,
        keyword: Option<&str>,
    ) {
        let Some(&Setting { ref source, span, .. }) = setting else { return };
        match source {
            Source::Keyword => keyword.into_iter().for_each(|it| self.apply(it, span)),
            Source::Literal(duration) => {
                let (seconds, nanos) = (duration.as_secs(), duration.subsec_nanos());
                self.set(option, &quote!(::core::time::Duration::new(#seconds, #nanos)));
            }
            Source::Constant(expr) => self.set(option, &quote!(const { #expr })),
        }
    }

    /// A check in the runtime panics at the span of its call, so that is the value's.
    fn call(&self, function: &str, argument: &TokenStream, span: Span) -> TokenStream {
        let (private, function) = (self.private, Ident::new(function, span));
        let call = quote_spanned!(span=> #function(#argument));
        quote!({ use #private::#function; #call })
    }

    fn apply(&mut self, function: &str, span: Span) {
        let applied = self.call(function, &self.expr, generated_at(span));
        self.expr = quote!((#applied));
    }

    fn set(&mut self, option: Name, value: &TokenStream) {
        let method = format_ident!("{}", option.as_str());
        self.expr.extend(quote!(.#method(#value)));
    }
}

/// `cargo check` evaluates a `const` item. A constant gets a `const` block, which can name `Self`.
fn literal(ty: &TokenStream, checked: &TokenStream) -> TokenStream {
    quote!({ const VALUE: ::core::primitive::#ty = #checked; VALUE })
}

/// `already_exists` is `Class::AlreadyExists`.
fn variant(class: &Ident) -> Ident {
    let name = class.to_string();
    let words = name.split('_').map(|word| word[..1].to_uppercase() + &word[1..]);
    format_ident!("{}", words.collect::<String>())
}
