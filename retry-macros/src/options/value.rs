//! The value of one option. Ranges are not checked here: the runtime's `const fn`s hold them.

use std::time::Duration;

use proc_macro2::Span;
use quote::ToTokens;
use syn::parse::ParseStream;
use syn::spanned::Spanned;
use syn::{Error, Expr, ExprLit, ExprUnary, Ident, Lit, Path, Result, Token, UnOp};

use super::grammar::values;
use super::{Name, Usage, Warning, unknown};

pub struct Setting<T> {
    pub source: Source<T>,
    pub span: Span,
    /// As the user wrote it, for the docs.
    pub text: String,
}

pub enum Source<T> {
    Literal(T),
    Constant(Box<Expr>),
    /// The option's own word: `unlimited`, `adaptive` or `full`.
    Keyword,
}

pub enum Kube {
    Path(Path),
    None,
}

pub struct Value {
    option: Name,
    pub expr: Expr,
}

/// Parses the `= value` after an option's name, which is at `span`.
pub fn after(option: Name, span: Span, input: ParseStream<'_>) -> Result<Value> {
    let refuse = |_| Error::new(span, option.usage());
    input.parse::<Token![=]>().map_err(refuse)?;
    // In code of the user's own, syn knows best what is wrong and where.
    let is_code = option.takes_code() && !input.is_empty() && !input.peek(Token![,]);
    let expr = input.parse().map_err(|error| if is_code { error } else { refuse(error) })?;
    Ok(Value { option, expr: ungroup(&expr).clone() })
}

impl Value {
    pub fn steps(&self) -> Result<Setting<u32>> {
        self.setting(Some("unlimited"), |literal, negative| match literal {
            // Zero draws the runtime's message on the range.
            Lit::Int(_) if negative => Ok(0),
            Lit::Int(steps) if is_number_suffix(steps.suffix()) => {
                steps.base10_parse().map_err(|_| self.error(values::TOO_MANY_STEPS))
            }
            _ => Err(self.misuse()),
        })
    }

    pub fn number(&self, keyword: Option<&str>) -> Result<Setting<f64>> {
        self.setting(keyword, |literal, negative| {
            let (digits, suffix) = match literal {
                Lit::Int(number) => (number.base10_digits(), number.suffix()),
                Lit::Float(number) => (number.base10_digits(), number.suffix()),
                _ => return Err(self.misuse()),
            };
            let number =
                digits.parse().ok().filter(|it: &f64| it.is_finite() && is_number_suffix(suffix));
            number.map(|it| if negative { -it.abs() } else { it }).ok_or_else(|| self.misuse())
        })
    }

    pub fn duration(&self, keyword: Option<&str>) -> Result<Setting<Duration>> {
        self.setting(keyword, |literal, negative| match literal {
            Lit::Str(text) if !negative => {
                values::duration(self.option, &text.value()).map_err(|message| self.error(message))
            }
            _ => Err(self.misuse()),
        })
    }

    pub fn classes(&self) -> Result<Vec<Ident>> {
        let Expr::Array(classes) = &self.expr else { return Err(self.misuse()) };
        let class = |expr| {
            values::class(&text_of(expr)).map_err(|message| Error::new_spanned(expr, message))?;
            as_name(expr).cloned().ok_or_else(|| self.misuse())
        };
        classes.elems.iter().map(class).collect()
    }

    pub fn warnings(&self) -> Result<Vec<Warning>> {
        let Expr::Array(names) = &self.expr else { return Err(self.misuse()) };
        let warning = |expr| {
            let (name, valid) = (text_of(expr), Warning::ALL.map(Warning::as_str));
            let known = Warning::ALL.into_iter().find(|warning| warning.as_str() == name);
            known.ok_or_else(|| Error::new_spanned(expr, unknown("warning", &name, &valid)))
        };
        names.elems.iter().map(warning).collect()
    }

    pub fn reason(&self) -> Result<String> {
        match &self.expr {
            Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) if !text.value().trim().is_empty() => {
                Ok(text.value())
            }
            _ => Err(self.misuse()),
        }
    }

    pub fn name(&self) -> Result<Ident> {
        let name = syn::parse2(self.expr.to_token_stream());
        name.map_err(|_| self.misuse())
    }

    pub fn path(&self) -> Result<Path> {
        match &self.expr {
            Expr::Path(path) if path.qself.is_none() => Ok(path.path.clone()),
            _ => Err(self.misuse()),
        }
    }

    pub fn kube(&self, usage: Usage) -> Result<Kube> {
        match self.path()? {
            path if !path.is_ident("none") => Ok(Kube::Path(path)),
            _ if usage == Usage::Helpers => {
                Err(self.error("the helpers send requests, so `kube` can't be `none`"))
            }
            _ => Ok(Kube::None),
        }
    }

    fn setting<T>(
        &self,
        keyword: Option<&str>,
        read: impl Fn(&Lit, bool) -> Result<T>,
    ) -> Result<Setting<T>> {
        let (magnitude, negative) = match &self.expr {
            Expr::Unary(ExprUnary { op: UnOp::Neg(_), expr, .. }) => (ungroup(expr), true),
            expr => (expr, false),
        };
        let source = match (magnitude, as_name(&self.expr)) {
            (Expr::Lit(ExprLit { lit, .. }), _) => Source::Literal(read(lit, negative)?),
            (_, Some(name)) if keyword.is_some_and(|keyword| name == keyword) => Source::Keyword,
            _ if is_variable(&self.expr) => {
                let (option, text) = (self.option, text_of(&self.expr));
                return Err(self.error(format!(
                    "{}; for a value known only at run time, write `policy = Policy::DEFAULT.{option}({text})`",
                    option.usage()
                )));
            }
            _ => Source::Constant(Box::new(self.expr.clone())),
        };
        Ok(Setting { source, span: magnitude.span(), text: text_of(&self.expr) })
    }

    fn misuse(&self) -> Error {
        self.error(self.option.usage())
    }

    fn error(&self, message: impl std::fmt::Display) -> Error {
        Error::new_spanned(&self.expr, message)
    }
}

/// Looks through the invisible group around a `macro_rules!` fragment.
pub fn ungroup(expr: &Expr) -> &Expr {
    match expr {
        Expr::Group(group) => ungroup(&group.expr),
        _ => expr,
    }
}

/// An expression as it would be written, but for odd spacing.
pub fn text_of(expr: &Expr) -> String {
    let text = expr.to_token_stream().to_string();
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    text.replace(" :: ", "::").replace(":: ", "::").replace(" .", ".").replace(". ", ".")
}

fn as_name(expr: &Expr) -> Option<&Ident> {
    match ungroup(expr) {
        Expr::Path(path) => path.path.get_ident(),
        _ => None,
    }
}

/// A name in lower case, or a field of one.
fn is_variable(expr: &Expr) -> bool {
    match ungroup(expr) {
        Expr::Field(field) => is_variable(&field.base),
        expr => as_name(expr).is_some_and(|name| name.to_string().starts_with(char::is_lowercase)),
    }
}

fn is_number_suffix(suffix: &str) -> bool {
    suffix.is_empty()
        || suffix == "usize"
        || (suffix.starts_with(['u', 'i', 'f']) && suffix[1..].parse::<u8>().is_ok())
}
