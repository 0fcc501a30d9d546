//! The part of the scan that carries values into variables, and says when two name the same object.

use std::rc::Rc;

use proc_macro2::{Ident, TokenTree};
use quote::ToTokens;
use syn::visit::Visit;
use syn::{Expr, ExprArray, ExprStruct, Pat, PatIdent};

use super::scan::Scan;
use super::syntax::{POPPING, REMOVING, any_word, formatted_in, is_one_of, keyed};
use super::trace::{Act, Answer, Change, Fate, ITEM, Mention, Object, Origin, Place, Value};
use crate::tokens;

impl Scan {
    pub fn mention(&mut self, name: &Ident, fate: Fate) -> Value {
        let Some(place) = self.names.resolve(name) else {
            return if name == "None" { Value::Empty } else { Value::Unknown };
        };
        if let Some(held) = self.held.iter_mut().find(|it| it.variable == Some(place.variable)) {
            held.uses.push(fate);
        }
        self.mentions += 1;
        let (number, after) = (self.mentions, self.steps.len());
        Value::CopyOf(Mention {
            place,
            span: name.span(),
            arms: self.arms[..].into(),
            number,
            after,
        })
    }

    /// Binds the pattern's variables to their parts of `value`.
    pub fn bind(&mut self, pat: &Pat, value: Value) {
        match pat {
            Pat::Ident(PatIdent { ident, mutability, subpat: None, .. }) => {
                self.names.bind(
                    ident,
                    Origin::Inside { value, is_mut: mutability.is_some() },
                    None,
                );
            }
            Pat::Type(it) => self.bind(&it.pat, value),
            Pat::Reference(it) => self.bind(&it.pat, value),
            Pat::Guard(it) => {
                self.bind(&it.pat, value);
                self.condition(&it.guard);
            }
            Pat::TupleStruct(it)
                if it.path.get_ident().is_some_and(|it| is_one_of(it, &["Some", "Ok"])) =>
            {
                it.elems.iter().for_each(|inner| self.bind(inner, value.clone()));
            }
            Pat::Tuple(it) if !it.elems.iter().any(|it| matches!(it, Pat::Rest(_))) => {
                for (index, inner) in it.elems.iter().enumerate() {
                    self.bind(inner, value.clone().field(&index.to_string()));
                }
            }
            Pat::Struct(it) => {
                for field in &it.fields {
                    let name = field.member.to_token_stream().to_string();
                    self.bind(&field.pat, value.clone().field(&name));
                }
            }
            pat => self.visit_pat(pat),
        }
    }

    /// An item of what a `for` goes through.
    pub fn item_of(&mut self, items: Value) -> Value {
        let items = match items {
            Value::Field(whole, name) if name == ITEM => Rc::unwrap_or_clone(whole),
            items => items,
        };
        let Value::Listed(api) = self.unaliased(&items) else { return items.field(ITEM) };
        let object = Object { api, name: self.unique() };
        Value::Read(Answer { object, after: self.steps.len() })
    }

    /// A spelling that equals no other.
    fn unique(&mut self) -> String {
        self.mentions += 1;
        format!("#{}", self.mentions)
    }

    pub fn literal(&mut self, literal: &ExprStruct) -> Value {
        let fields = literal.fields.iter();
        let fields: Vec<_> = fields
            .map(|it| (it.member.to_token_stream().to_string(), self.expr(&it.expr, Fate::Unknown)))
            .collect();
        // serde may rename or flatten any other field, and so make a resourceVersion of it.
        let is_known = |(name, _): &(String, _)| {
            ["api_version", "kind", "metadata", "spec", "status", "data"].contains(&&**name)
        };
        let rest = match &literal.rest {
            Some(rest) => self.expr(rest, Fate::Unknown),
            None if fields.iter().all(is_known) => Value::Empty,
            None => Value::Unknown,
        };
        Value::Built(fields.into(), rest.into())
    }

    /// An array of pairs stands for the map that is made of it.
    pub fn array(&mut self, array: &ExprArray) -> Value {
        let items: Vec<_> = array.elems.iter().map(|it| self.expr(it, Fate::Unknown)).collect();
        let entry = |(item, value): (&Expr, &Value)| match item {
            Expr::Tuple(pair) if pair.elems.len() == 2 => {
                Some((keyed(&pair.elems[0]), value.clone().field("1")))
            }
            _ => None,
        };
        match array.elems.iter().zip(&items).map(entry).collect() {
            Some(entries) => Value::Built(entries, Value::Unknown.into()),
            None => Value::MadeFrom(items.into()),
        }
    }

    /// Each of `api` and `name` is an expression and its value.
    pub fn object(&mut self, api: (&Expr, &Value), name: (&Expr, &Value)) -> Object {
        Object { api: self.spelling(api.0, api.1), name: self.spelling(name.0, name.1) }
    }

    /// The code, with each variable's index, since a name may be shadowed. A copy is spelled as its original.
    pub fn spelling(&mut self, expr: &Expr, value: &Value) -> String {
        if let Value::CopyOf(Mention { place, after, .. }) = self.unaliased(value) {
            return match self.origin(&place) {
                Some(Value::Read(answer) | Value::Reply(answer))
                    if place.fields == ["metadata", "name"]
                        && self.assignments(&place, after) == 0 =>
                {
                    answer.object.name.clone()
                }
                _ => self.spell(&place, after),
            };
        }
        let moves_on = |word: &str| {
            ["next", "next_back", "nth", "take"].contains(&word)
                || POPPING.contains(&word)
                || REMOVING.contains(&word)
        };
        if any_word(expr.to_token_stream(), moves_on) {
            return self.unique();
        }
        let mut words = Vec::new();
        tokens::any(expr.to_token_stream(), &mut |token| {
            let variables = match token.at(0) {
                Some(TokenTree::Ident(name)) if token.is_variable() => vec![name.clone()],
                Some(TokenTree::Literal(string)) => formatted_in(string),
                _ => Vec::new(),
            };
            words.extend(token.at(0).map(ToString::to_string));
            for name in &variables {
                words.extend(self.names.resolve(name).map(|it| self.spell(&it, self.steps.len())));
            }
            false
        });
        words.join(" ").trim_start_matches("& ").to_owned()
    }

    fn spell(&self, place: &Place, after: usize) -> String {
        format!("{}{:?}@{}", place.variable, place.fields, self.assignments(place, after))
    }

    /// What a variable was copied from, if nothing has been assigned to it since.
    fn unaliased(&self, value: &Value) -> Value {
        let mut value = value.clone();
        while let Value::CopyOf(Mention { place, after, .. }) = &value {
            match self.origin(place).filter(|_| self.assignments(place, *after) == 0) {
                Some(origin @ (Value::CopyOf(_) | Value::Listed(_))) => {
                    value = place.fields.iter().fold(origin.clone(), |it, name| it.field(name));
                }
                _ => break,
            }
        }
        value
    }

    fn origin(&self, place: &Place) -> Option<&Value> {
        match &self.names.variables[place.variable].origin {
            Origin::Inside { value, .. } => Some(value),
            Origin::Outside { .. } => None,
        }
    }

    /// How many there are in the first `steps`.
    fn assignments(&self, place: &Place, steps: usize) -> usize {
        let assigns = |act: &Act| matches!(act, Act::Touch(it, Change::To(_) | Change::Adds(_)) if it.overlaps(place));
        self.steps[..steps].iter().filter(|step| assigns(&step.act)).count()
    }
}
