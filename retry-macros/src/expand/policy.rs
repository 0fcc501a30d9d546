//! The options, as an expression of type `Policy`.

use std::time::Duration;

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::Expr;

use super::{Paths, generated_at};
use crate::options::{Name, Options, Setting, Source};

/// Where the range of each number is checked.
#[derive(Clone, Copy, PartialEq)]
pub enum Checks {
    /// The whole is a `const` item.
    InPlace,
    /// Each in a constant of its own: a literal in an item, which `cargo check` evaluates, and the
    /// rest in a block, which can name `Self`.
    Apart,
}

/// `policy!`: a constant, unless it starts from a `policy =` that is known only at run time.
pub fn value(options: &Options, paths: &Paths) -> TokenStream {
    let mut policy = chain(options, options.policy.as_ref(), Checks::Apart, paths);
    if options.policy.is_none() || options.names_policy() {
        policy = quote!((const { #policy }));
    }
    let observer = options.observe.iter();
    quote!(#policy #(.observe(#observer))*)
}

/// Calls of `Policy`'s builder methods, on `start` or the default.
pub fn chain(
    options: &Options,
    start: Option<&Expr>,
    checks: Checks,
    paths: &Paths,
) -> TokenStream {
    let Paths { runtime, private, .. } = paths;
    let expr = start.map_or_else(
        || quote!(#runtime::Policy::DEFAULT),
        |policy| quote!(::core::convert::identity::<#runtime::Policy>(#policy)),
    );
    let mut chain = Chain { private, checks, expr };
    chain.steps(options.steps.as_ref(), options.has_own_bound());
    chain.duration(Name::Base, options.base.as_ref(), Some("adaptive_base"));
    chain.float(Name::Factor, options.factor.as_ref(), None);
    chain.duration(Name::Cap, options.cap.as_ref(), None);
    chain.float(Name::Jitter, options.jitter.as_ref(), Some("full_jitter"));
    chain.duration(Name::Timeout, options.timeout.as_ref(), None);
    if let Some(on) = &options.on {
        chain.set(Name::On, &classes(on, paths));
    }
    if !options.also_on.is_empty() {
        chain.set(Name::AlsoOn, &classes(&options.also_on, paths));
    }
    chain.expr
}

/// `[already_exists]` is `&[Class::AlreadyExists]`.
pub fn classes<'a>(
    names: impl IntoIterator<Item = &'a Ident>,
    Paths { runtime, .. }: &Paths,
) -> TokenStream {
    let variants = names.into_iter().map(|class| {
        let name = class.to_string();
        let words = name.split('_').map(|word| word[..1].to_uppercase() + &word[1..]);
        format_ident!("{}", words.collect::<String>())
    });
    quote!(&[#(#runtime::Class::#variants),*])
}

/// A call of one of the runtime's checks. It panics at the span of its call, which is `span`.
pub fn call(
    function: &str,
    arguments: &TokenStream,
    private: &TokenStream,
    span: Span,
) -> TokenStream {
    let path = quote!(#private::).into_iter().map(|mut token| {
        token.set_span(token.span().located_at(span));
        token
    });
    let (path, function): (TokenStream, _) =
        (path.collect(), Ident::new(function, generated_at(span)));
    quote_spanned!(generated_at(span)=> #path #function(#arguments))
}

struct Chain<'a> {
    private: &'a TokenStream,
    checks: Checks,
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
                self.literal(&quote!(u32), call("valid_steps", &quote!(#steps), private, span))
            }
            Source::Constant(expr) => {
                let wide = quote!(#private::integer(#expr) as ::core::primitive::i128);
                self.constant(call("valid_wide_steps", &wide, private, span))
            }
        };
        self.set(Name::Steps, &value);
    }

    fn float(&mut self, option: Name, setting: Option<&Setting<f64>>, keyword: Option<&str>) {
        let Some(&Setting { ref source, span, .. }) = setting else { return };
        let checked = |value| call(&format!("valid_{option}"), &value, self.private, span);
        let value = match source {
            Source::Keyword => return keyword.into_iter().for_each(|it| self.apply(it, span)),
            Source::Literal(value) => self.literal(&quote!(f64), checked(value.to_token_stream())),
            Source::Constant(expr) => {
                self.constant(checked(quote!((#expr) as ::core::primitive::f64)))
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
        let value = match source {
            Source::Keyword => return keyword.into_iter().for_each(|it| self.apply(it, span)),
            Source::Literal(duration) => {
                let (seconds, nanos) = (duration.as_secs(), duration.subsec_nanos());
                quote!(::core::time::Duration::new(#seconds, #nanos))
            }
            Source::Constant(expr) => self.constant(expr.to_token_stream()),
        };
        self.set(option, &value);
    }

    fn literal(&self, ty: &TokenStream, checked: TokenStream) -> TokenStream {
        match self.checks {
            Checks::InPlace => checked,
            Checks::Apart => quote!({ const VALUE: ::core::primitive::#ty = #checked; VALUE }),
        }
    }

    fn constant(&self, value: TokenStream) -> TokenStream {
        match self.checks {
            Checks::InPlace => value,
            Checks::Apart => quote!(const { #value }),
        }
    }

    fn apply(&mut self, function: &str, span: Span) {
        self.expr = call(function, &self.expr, self.private, span);
    }

    fn set(&mut self, option: Name, value: &TokenStream) {
        let method = format_ident!("{}", option.as_str());
        self.expr.extend(quote!(.#method(#value)));
    }
}
