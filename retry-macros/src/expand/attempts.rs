//! The loop around the code, which the attribute and `retry!` share.
//!
//! The code goes in an inline async block, where `?` and `return` end only the attempt. A closure
//! would lose the inference of `Send`.

use proc_macro2::{Delimiter, Group, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::{Expr, Type};

use super::arguments::Arguments;
use super::{Paths, bans, generated_at, inline, rules};
use crate::function::{Binding, Body, Passing};
use crate::options::{Options, ungroup};

pub struct Attempts<'a> {
    pub options: &'a Options,
    /// What events take their `operation` from.
    pub site: TokenStream,
    pub body: &'a Body,
    pub output: Option<&'a Type>,
    /// Where to show that the output is no `Result`, or that its error can't be classified.
    pub output_span: Span,
    pub bindings: &'a [Binding],
}

/// `when` or `observe`.
#[derive(Default)]
struct Hook {
    before_loop: TokenStream,
    after_attempt: TokenStream,
    argument: TokenStream,
}

impl Attempts<'_> {
    pub fn expand(&self) -> TokenStream {
        let Self { options, site, .. } = self;
        let span = Span::mixed_site();
        let paths = Paths::new(options);
        let private = &paths.private;
        let policy =
            rules::checked_policy(options, self.scoped(options.policy.as_ref()).as_ref(), &paths);
        let Hook { before_loop: let_when, after_attempt: type_when, argument: when } =
            self.when(private);
        let Hook { before_loop: let_observe, argument: observe, .. } = self.observe(private);
        let give_up = self.scoped(options.give_up.as_ref());
        let hooks = quote!(#when #observe #give_up);
        let code = self.body.code.stream();
        let code = if options.may_retry("conflict") { bans::lift(code, private) } else { code };
        let Arguments { before_loop, before_code, before_hooks, before_wait, code } =
            Arguments::new(self.bindings, code, &hooks, private);

        let attempt = self.attempt(&before_code, code, private);
        let let_key = self.scoped(options.key.as_ref()).map(|key| {
            let key = borrowed(&key);
            quote_spanned!(span=> let __retry_key = #private::Key::of(#key);)
        });
        let number = options.attempt.iter();
        let (failure, at_output) = (self.failure(&paths), generated_at(self.output_span));
        let terms = rules::terms(options, &quote_spanned!(span=> __retry_policy), site, &paths);
        let ending = quote_spanned!(at_output=> #terms, #failure);
        let next = if options.when.is_none() && options.observe.is_none() {
            quote_spanned!(at_output=> __retry_call.end_attempt(#ending))
        } else {
            quote_spanned!(at_output=> __retry_call.end_attempt_with(#ending, &__retry_result, #when, #observe))
        };
        // Dropping the call ahead of the `break` saves a copy of the result.
        let release =
            give_up.is_none().then(|| quote_spanned!(span=> ::core::mem::drop(__retry_call);));
        let run = quote_spanned! {span=>
            #(let #number = __retry_call.attempt();)*
            let __retry_result #attempt;
            #type_when #before_hooks
            if let ::core::ops::ControlFlow::Break(()) = #next {
                #release
                break __retry_result;
            }
        };

        let stop = quote_spanned! {span=>
            let __retry_result = __retry_held.release();
            __retry_call.stop(#ending, #observe);
            break __retry_result;
        };
        // The braces around `run` drop the error before the wait, since it may not be `Send`.
        let round = if options.until.is_some() {
            quote_spanned!(span=> let __retry_held = { #run #private::Held::new(__retry_result, 0) };)
        } else {
            quote_spanned!(span=> { #run })
        };
        let mut attempts = self.repeat(&quote_spanned!(span=> #round #before_wait), &stop, private);
        if let Some(give_up) = give_up {
            attempts = quote_spanned! {span=>
                let __retry_result = #attempts;
                match __retry_call.cut_short_after() {
                    ::core::option::Option::Some(__retry_attempts) => {
                        #private::give_up(__retry_result, __retry_attempts, #give_up)
                    }
                    ::core::option::Option::None => __retry_result,
                }
            };
        }
        quote_spanned! {span=>
            let __retry_policy = #policy;
            #let_key #let_when #let_observe #before_loop
            let mut __retry_call = #private::Call::new(__retry_policy);
            #attempts
        }
    }

    /// The loop around `round`, with the waits. `stop` ends it with the last attempt's result.
    fn repeat(
        &self,
        round: &TokenStream,
        stop: &TokenStream,
        private: &TokenStream,
    ) -> TokenStream {
        let span = Span::mixed_site();
        let next = quote_spanned!(span=> __retry_call.next_attempt(););
        let Some(until) = self.scoped(self.options.until.as_ref()) else {
            return quote_spanned!(span=> loop { #round __retry_call.wait().await; #next });
        };
        if self.options.key.is_none() {
            return quote_spanned! {span=>
                loop { #round if __retry_call.wait().until(#until).await.is_break() { #stop } #next }
            };
        }
        // The turn is taken here, and not by the attempt. `until` comes after the body in both
        // places, since the body may give its variables their types.
        quote_spanned! {span=> {
            let mut __retry_turn = #private::Turn::join(__retry_key);
            let mut __retry_may_start = __retry_call.first_turn(__retry_policy, &mut __retry_turn).await;
            loop {
                if __retry_may_start {
                    #round
                    let ::core::option::Option::Some(__retry_next) =
                        __retry_call.next_turn(__retry_policy, __retry_key, #until).await
                    else { #stop };
                    __retry_turn = __retry_next;
                    #next
                } else {
                    __retry_call.late_turn(__retry_policy, &mut __retry_turn, #until).await;
                    __retry_may_start = true;
                }
            }
        }}
    }

    /// What follows `let result`.
    fn attempt(
        &self,
        before: &TokenStream,
        code: TokenStream,
        private: &TokenStream,
    ) -> TokenStream {
        let (span, has_key) = (Span::mixed_site(), self.options.key.is_some());
        let returns_borrow = self.bindings.iter().any(|it| it.passing == Passing::Returned);
        if let (Some(output), true) = (self.output, returns_borrow && !has_key) {
            if let Some(block) = inline::attempt(before, code.clone()) {
                return quote!(: #output = #block);
            }
        }

        let mut code = Group::new(Delimiter::Brace, code);
        code.set_span(generated_at(self.body.code.span()));
        let output = self.output.iter();
        let typed = quote_spanned!(span=> #(if false { return #private::output::<#output>(); })*);
        // With the user's span, the borrow checker names the variables in its messages.
        let block = quote_spanned!(self.body.code.span()=> async { #typed #before #code });
        if has_key && self.options.until.is_some() {
            quote_spanned!(span=> = __retry_turn.during(#block).await)
        } else if has_key {
            quote_spanned!(span=> = __retry_call.turn(__retry_policy, __retry_key).await.during(#block).await)
        } else {
            quote_spanned!(span=> = #block.await)
        }
    }

    fn scoped(&self, option: Option<&Expr>) -> Option<Expr> {
        option.map(|expr| self.body.in_scope(expr))
    }

    fn failure(&self, Paths { private, status_reader, .. }: &Paths) -> TokenStream {
        let span = generated_at(self.output_span);
        if self.options.classifies() {
            quote_spanned!(span=> #private::classified(&__retry_result, #status_reader, #private::answers!()))
        } else {
            quote_spanned!(span=> #private::unclassified(&__retry_result, 0))
        }
    }

    fn when(&self, private: &TokenStream) -> Hook {
        let span = Span::mixed_site();
        let output = self.output.map_or_else(|| quote!(_), ToTokens::to_token_stream);
        hook(self.scoped(self.options.when.as_ref()), &quote!(#private::no_when), |when| Hook {
            before_loop: quote_spanned! {span=>
                let __retry_output = #private::OutputType::<#output>::NEW;
                let mut __retry_when = __retry_output.when(#when);
            },
            after_attempt: quote_spanned!(span=> __retry_output.is_that_of(&__retry_result);),
            argument: quote_spanned!(span=> &mut __retry_when),
        })
    }

    fn observe(&self, private: &TokenStream) -> Hook {
        let span = Span::mixed_site();
        hook(self.scoped(self.options.observe.as_ref()), &quote!(#private::no_observe), |observe| {
            Hook {
                before_loop: quote_spanned!(span=> let mut __retry_observe = #private::observe(#observe);),
                argument: quote_spanned!(span=> &mut __retry_observe),
                ..Hook::default()
            }
        })
    }
}

/// A closure that only borrows is written where it is called, so it holds no borrow while the code
/// runs. Any other expression may have state or effects, and is evaluated once.
fn hook(expr: Option<Expr>, absent: &TokenStream, once: impl FnOnce(&Expr) -> Hook) -> Hook {
    let argument = match expr {
        None => absent.clone(),
        Some(Expr::Closure(closure)) if closure.capture.is_none() => closure.to_token_stream(),
        Some(expr) => return once(&expr),
    };
    Hook { argument, ..Hook::default() }
}

/// A reference to the key that moves none of its parts, and hashes as the key does.
fn borrowed(key: &Expr) -> TokenStream {
    match ungroup(key) {
        Expr::Paren(inner) => borrowed(&inner.expr),
        Expr::Tuple(tuple) => {
            let parts = tuple.elems.iter().map(borrowed);
            quote!(&(#(#parts,)*))
        }
        Expr::Array(array) => {
            let parts = array.elems.iter().map(borrowed);
            quote!(&[#(#parts),*])
        }
        key => quote!(&(#key)),
    }
}
