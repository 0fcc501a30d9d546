//! The part of the scan that knows kube's reads and writes, going by their names.

use proc_macro2::{Ident, TokenStream};
use quote::quote;
use syn::spanned::Spanned;
use syn::{Expr, ExprMethodCall};

use super::scan::{Operand, Scan};
use super::syntax::{
    LISTS, ONE_ARGUMENT_WRITES, OTHER_WRITES, READS, WRITES, any_word, is_kubes_word, is_one_of,
    unborrowed,
};
use super::trace::{Act, Answer, Fate, Value, Write};
use crate::options::{text_of, ungroup};
use crate::tokens::compact;

impl Scan {
    /// What a read of the server or of a reflector's `Store` gives.
    pub fn read(
        &mut self,
        method: &Ident,
        (api, api_value): &Operand<'_>,
        args: &[Operand<'_>],
        is_awaited: bool,
    ) -> Option<Value> {
        if !is_awaited {
            let is_store = is_one_of(method, &["get", "find", "state"])
                && (compact(api).rsplit(['.', '_']).next() == Some("store")
                    || any_word(self.words_of(api), |word| word == "Store")
                    || matches!(args, [(key, _)] if method == "get" && any_word(self.words_of(key), |word| word == "ObjectRef")));
            return is_store.then(|| Value::Cached(text_of(api), method.span()));
        }
        let (first, first_value) = args.first()?;
        if is_one_of(method, READS) {
            let object = self.object((api, api_value), (first, first_value));
            Some(Value::Read(Answer { object, after: self.steps.len() }))
        } else {
            is_one_of(method, LISTS).then(|| Value::Listed(self.spelling(api, api_value)))
        }
    }

    /// Returns the server's reply, if this is one of kube's writes.
    pub fn write(
        &mut self,
        method: &Ident,
        (api, api_value): &Operand<'_>,
        args: &[Operand<'_>],
        fate: Fate,
        is_awaited: bool,
    ) -> Option<Value> {
        let [.., (name, name_value), (params, _), (sent, sent_value)] = args else { return None };
        WRITES.iter().find(|(name, count)| method == name && args.len() == *count)?;
        self.writes_through(api);
        let words = self.words_of(params);
        let is_plain = || {
            let params = compact(params);
            is_awaited && (params == "&Default::default()" || params.ends_with(".params"))
        };
        let is_kubes = any_word(words.clone(), is_kubes_word)
            || any_word(self.words_of(api), is_kubes_word)
            || any_word(self.words_of(sent), |word| word == "Patch");
        if !is_kubes && !is_plain() {
            self.note(Act::OtherWrite { creates: None });
            return None;
        }
        let sent = unborrowed(ungroup(sent));
        let object = self.object((api, api_value), (name, name_value));
        let write = Write {
            method: method.to_string(),
            object: object.clone(),
            sent: sent_value.clone(),
            span: sent.span(),
            text: short_text(sent),
            fate: if is_awaited { fate } else { Fate::Unknown },
            is_dry_run: is_dry_run(words),
            is_for_some_attempts: self.is_for_some_attempts,
            may_repeat: self.may_repeat,
        };
        self.note(Act::Write(write));
        is_awaited.then_some(Value::Reply(Answer { object, after: self.steps.len() }))
    }

    pub fn other_write(&mut self, call: &ExprMethodCall, args: &[Operand<'_>], is_awaited: bool) {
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
            let sent = args.last().filter(|_| call.method == "create");
            self.note(Act::OtherWrite { creates: sent.map(|(_, value)| value.clone()) });
        }
    }

    /// `expr`, and the declaration of its variable.
    fn words_of(&mut self, expr: &Expr) -> TokenStream {
        let variable = self.names.place(expr).filter(|place| place.fields.is_empty());
        let declaration = variable.map(|place| &self.names.variables[place.variable].declaration);
        quote!(#expr #declaration)
    }
}

fn is_dry_run(params: TokenStream) -> bool {
    let is_dry = |word: &str| word.to_lowercase().split('_').any(|part| part.starts_with("dry"));
    !compact(&params).contains("dry_run:false") && any_word(params, is_dry)
}

/// For a message, which has no room for a whole patch.
fn short_text(expr: &Expr) -> String {
    match expr {
        Expr::Call(call) => format!("{}(…)", text_of(&call.func)),
        Expr::Struct(literal) => format!("{} {{ … }}", compact(&literal.path)),
        expr => text_of(expr),
    }
}
