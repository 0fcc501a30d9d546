//! The statements that start each attempt with the arguments as the caller passed them.
//! The runtime's `argument` module explains how they work.

use proc_macro2::TokenStream;
use quote::{format_ident, quote_spanned};

use super::{generated_at, receiver};
use crate::function::{Binding, Passing};
use crate::tokens::mentions;

#[derive(Default)]
pub struct Arguments {
    pub before_loop: TokenStream,
    /// At the top of the attempt's async block.
    pub before_code: TokenStream,
    /// For those that `when` or `observe` reads, which the attempt may have consumed.
    pub before_hooks: TokenStream,
    pub before_wait: TokenStream,
    pub code: TokenStream,
}

impl Arguments {
    pub fn new(
        bindings: &[Binding],
        code: TokenStream,
        hooks: &TokenStream,
        private: &TokenStream,
    ) -> Self {
        let mut arguments = Self { code, ..Self::default() };
        for (index, binding) in bindings.iter().enumerate() {
            let Binding { name, cfgs, passing, is_mut, .. } = binding;
            let span = generated_at(name.span());
            if !is_mut
                && !matches!(passing, Passing::Fixed | Passing::Returned | Passing::Exclusive)
            {
                arguments
                    .before_loop
                    .extend(quote_spanned!(span=> #(#cfgs)* let mut #name = #name;));
            }
            match passing {
                Passing::Fixed | Passing::Returned => {}
                Passing::Exclusive => {
                    arguments.reborrow(binding, &quote_spanned!(span=> &mut *#name));
                }
                Passing::WrappedExclusive => {
                    arguments.reborrow(
                        binding,
                        &quote_spanned!(span=> #private::Reborrow::reborrow(&mut #name)),
                    );
                }
                Passing::Owned
                | Passing::OwnedBorrow
                | Passing::OwnedAsRef
                | Passing::OwnedAsMut => {
                    arguments.keep(binding, index, hooks, private);
                }
            }
        }
        arguments
    }

    /// An exclusive borrow also keeps the future `Send` where the referent isn't `Sync`.
    fn reborrow(&mut self, binding: &Binding, borrow: &TokenStream) {
        let Binding { name, cfgs, passing, declared_mut, .. } = binding;
        let span = generated_at(name.span());
        let mut name = name.clone();
        if *declared_mut {
            self.before_loop.extend(quote_spanned!(span=> #(#cfgs)* let _ = &mut #name;));
        }
        if name == "self" {
            if *passing == Passing::Exclusive && !declared_mut && !receiver::may_move(&self.code) {
                return self.before_code.extend(quote_spanned!(span=> let _ = #borrow;));
            }
            self.code = receiver::rename(self.code.clone());
            name = receiver::renamed(&name);
        }
        self.before_code.extend(if *declared_mut {
            quote_spanned!(span=> #(#cfgs)* let mut #name = #borrow; #(#cfgs)* let _ = &mut #name;)
        } else {
            quote_spanned!(span=> #(#cfgs)* let #name = #borrow;)
        });
    }

    fn keep(
        &mut self,
        binding: &Binding,
        index: usize,
        hooks: &TokenStream,
        private: &TokenStream,
    ) {
        let Binding { name, cfgs, passing, declared_mut, .. } = binding;
        let span = generated_at(name.span());
        let backup = format_ident!("__retry_backup{index}", span = span);
        let access = format_ident!("__retry_access{index}", span = span);
        // One `&` fewer skips the rule for `&mut T`, under which an assignment would outlast the attempt.
        let outermost = (!declared_mut).then(|| quote_spanned!(span=> &));

        self.before_loop.extend(quote_spanned! {span=>
            #(#cfgs)*
            let (#backup, #access) = {
                use #private::{KeepBorrowed as _, KeepCloned as _, KeepClosure as _, KeepLent as _};
                (#outermost &&&&#private::Probe(&#name)).keep()
            };
        });
        self.before_code.extend(quote_spanned! {span=>
            #(#cfgs)* let _ = &mut #name;
            #(#cfgs)* let _kept_for_the_next_attempt = #access.lend(&#name);
        });
        self.before_code.extend(match passing {
            Passing::OwnedAsRef => Some(quote_spanned!(span=> #(#cfgs)* let #name = &#name;)),
            Passing::OwnedAsMut => Some(quote_spanned!(span=> #(#cfgs)* let #name = &mut #name;)),
            Passing::OwnedBorrow => Some(quote_spanned! {span=>
                #(#cfgs)* let mut #name = #name; #(#cfgs)* let _ = &mut #name;
            }),
            _ => None,
        });
        let restore = if mentions(hooks.clone(), name) {
            &mut self.before_hooks
        } else {
            &mut self.before_wait
        };
        restore.extend(quote_spanned! {span=>
            #(#cfgs)*
            match #backup.restore() {
                ::core::result::Result::Ok(__retry_value) => #name = __retry_value,
                ::core::result::Result::Err(__retry_lent) => __retry_lent.carry_on(),
            };
        });
    }
}
