//! The part of the scan that knows what a call does, going by its name.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote};
use syn::spanned::Spanned;
use syn::visit::{self, Visit};
use syn::{Expr, ExprCall, ExprMethodCall, Pat};

use super::scan::Scan;
use super::syntax::{
    HARMLESS, KEEP_ERROR, ONE_ARGUMENT_WRITES, OTHER_WRITES, SAME_OBJECT, WRAPPERS, WRITES,
    any_word, function_name, is_kubes_word, is_one_of, untyped,
};
use super::trace::{Act, Fate, Lasting, Origin, Write};
use crate::options::{text_of, ungroup};
use crate::tokens::{compact, mentions};

impl Scan<'_> {
    pub fn method_call(&mut self, call: &ExprMethodCall, fate: Fate, is_awaited: bool) {
        let ExprMethodCall { receiver, method, .. } = call;
        let args: Vec<_> = call.args.iter().collect();
        let fate_of_receiver = match (&*method.to_string(), &args[..]) {
            ("ok", []) => Fate::Ignored(method.span()),
            ("map_err", [mapper]) if ignores_its_argument(mapper) => Fate::Replaced(method.span()),
            ("unwrap" | "expect", _) => Fate::Raised,
            _ if is_one_of(method, KEEP_ERROR) => fate,
            _ => Fate::Unknown,
        };
        self.expr(receiver, fate_of_receiver);
        if let ("append", [source]) = (&*method.to_string(), &args[..]) {
            if self.drain(source, method.span(), true) {
                self.pour(self.steps.len() - 1, receiver);
                return self.touch(receiver);
            }
        }
        let since = self.steps.len();
        for arg in &args {
            self.visit_expr(arg);
        }
        if is_one_of(method, &["extend", "push", "push_back", "insert"]) {
            self.pour(since, receiver);
        }
        self.write(method, receiver, &args, fate, is_awaited);
        self.other_write(call, is_awaited);
        if method == "drain" && !is_awaited && self.drain(receiver, method.span(), false) {
            return;
        }
        if !is_one_of(method, SAME_OBJECT) && !is_one_of(method, HARMLESS) {
            self.touch(receiver);
        }
        self.pass(method, &args);
    }

    pub fn call(&mut self, call: &ExprCall, fate: Fate, is_awaited: bool) {
        let args: Vec<_> = call.args.iter().collect();
        let Some(name) = function_name(&call.func) else {
            return visit::visit_expr_call(self, call);
        };
        let is_from_mem = || text_of(&call.func).contains("mem::");
        match args[..] {
            [taken] if name == "take" && is_from_mem() && self.drain(taken, name.span(), false) => {
                return;
            }
            [dropped @ Expr::Path(_)]
                if name == "drop" && (is_from_mem() || text_of(&call.func) == "drop") =>
            {
                let place = self.names.place(dropped);
                return place.into_iter().for_each(|it| self.note(Act::Drop(it, name.span())));
            }
            _ => args.iter().for_each(|arg| self.visit_expr(arg)),
        }
        self.write(name, &call.func, args.get(1..).unwrap_or_default(), fate, is_awaited);
        self.pass(name, &args);
    }

    /// Notes that `source` is emptied, if it is a place itself and not a clone of one. With
    /// `must_be_lent`, only if it is plainly a `&mut`.
    fn drain(&mut self, source: &Expr, span: Span, must_be_lent: bool) -> bool {
        let is_copy = any_word(source.to_token_stream(), |word| SAME_OBJECT.contains(&word));
        let Some(place) = self.names.place(source).filter(|_| !is_copy) else { return false };
        let is_lent = match (source, &self.names.variables[place.variable].origin) {
            (Expr::Reference(borrow), _) => borrow.mutability.is_some(),
            (Expr::Path(_), Origin::Outside { lasting, .. }) => *lasting == Lasting::Borrowed,
            _ => false,
        };
        if is_lent || !must_be_lent {
            self.note(Act::Drain { place, span, into: None });
        }
        is_lent || !must_be_lent
    }

    /// Notes that what was drained from the step `since` on goes into `target`.
    pub fn pour(&mut self, since: usize, target: &Expr) {
        let target = self.names.place(target);
        for step in &mut self.steps[since..] {
            if let Act::Drain { into, .. } = &mut step.act {
                into.clone_from(&target);
            }
        }
    }

    fn write(&mut self, method: &Ident, api: &Expr, args: &[&Expr], fate: Fate, is_awaited: bool) {
        let [.., params, object] = args else { return };
        if !WRITES.iter().any(|(name, count)| method == name && args.len() == *count) {
            return;
        }
        self.writes_through(api);
        let words = self.words_of(params);
        let is_default = || is_awaited && compact(params) == "&Default::default()";
        let is_kubes =
            any_word(words.clone(), is_kubes_word) || any_word(self.words_of(api), is_kubes_word);
        if !is_kubes && !is_default() {
            return self.note(Act::OtherWrite);
        }
        let object = match ungroup(object) {
            Expr::Reference(borrow) => &*borrow.expr,
            object => object,
        };
        let write = Write {
            is_replace: method.to_string().starts_with("replace"),
            sent: self.names.value(object),
            span: object.span(),
            text: text_of(object),
            fate: if is_awaited { fate } else { Fate::Unknown },
            is_dry_run: any_word(words, |word| word.to_lowercase().contains("dry")),
            is_for_some_attempts: self.is_for_some_attempts,
        };
        self.note(Act::Write(write));
    }

    fn other_write(&mut self, call: &ExprMethodCall, is_awaited: bool) {
        let names = match call.args.len() {
            0 => return,
            1 => ONE_ARGUMENT_WRITES,
            _ => OTHER_WRITES,
        };
        let mut operands = call.args.iter().chain([&*call.receiver]);
        if is_one_of(&call.method, names)
            && (is_awaited || operands.any(|it| any_word(self.words_of(it), is_kubes_word)))
        {
            self.writes_through(&call.receiver);
            self.note(Act::OtherWrite);
        }
    }

    /// `expr`, and the declaration of its variable.
    fn words_of(&mut self, expr: &Expr) -> TokenStream {
        let variable = self.names.place(expr).filter(|place| place.fields.is_empty());
        let declaration = variable.map(|place| &self.names.variables[place.variable].declaration);
        quote!(#expr #declaration)
    }

    /// A bare variable may be a `&mut`, through which the callee changes it.
    fn pass(&mut self, callee: &Ident, args: &[&Expr]) {
        let is_write = WRITES.iter().any(|(name, _)| callee == name);
        if !is_one_of(callee, SAME_OBJECT) && !is_one_of(callee, WRAPPERS) && !is_write {
            let bare = args.iter().filter(|arg| matches!(arg, Expr::Path(_) | Expr::Field(_)));
            bare.for_each(|arg| self.touch(arg));
        }
    }
}

fn ignores_its_argument(function: &Expr) -> bool {
    let Expr::Closure(closure) = ungroup(function) else { return false };
    match closure.inputs.first().map(untyped) {
        Some(Pat::Wild(_)) => true,
        Some(Pat::Ident(it)) => !mentions(closure.body.to_token_stream(), &it.ident),
        _ => false,
    }
}
