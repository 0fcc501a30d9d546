//! The options of the macros, parsed and checked against each other.

pub mod grammar;
mod value;
mod warning;

use std::time::Duration;

use proc_macro2::{Span, TokenStream, TokenTree};
use syn::ext::IdentExt;
use syn::parse::{ParseStream, Parser};
use syn::{Error, Expr, Ident, Path, Result, Token};

pub use grammar::name::{Name, Usage};
use grammar::values::{ADAPTIVE_NEEDS_CAP, UNLIMITED_NEEDS_BOUND};
use grammar::words::{list, unknown};
pub use value::{Kube, Setting, Source, text_of, ungroup};
pub use warning::Warning;

#[derive(Default)]
pub struct Options {
    pub steps: Option<Setting<u32>>,
    pub base: Option<Setting<Duration>>,
    pub factor: Option<Setting<f64>>,
    pub cap: Option<Setting<Duration>>,
    pub jitter: Option<Setting<f64>>,
    pub timeout: Option<Setting<Duration>>,
    pub on: Option<Vec<Ident>>,
    pub also_on: Vec<Ident>,
    pub observe: Option<Expr>,
    pub policy: Option<Expr>,
    pub when: Option<Expr>,
    pub attempt: Option<Ident>,
    pub key: Option<Expr>,
    pub until: Option<Expr>,
    pub give_up: Option<Expr>,
    pub waive: Option<String>,
    pub allow: Vec<Warning>,
    pub runtime: Option<Path>,
    pub kube: Option<Kube>,
}

impl Options {
    /// Returns the options that are sound, and an error for each mistake.
    pub fn parse(tokens: TokenStream, usage: Usage) -> (Self, Vec<Error>) {
        let mut parser = OptionParser { usage, options: Self::default(), seen: Vec::new() };
        let mut errors = Vec::new();
        let parse_all = |input: ParseStream<'_>| {
            while !input.is_empty() {
                if let Err(error) = parser.option(input) {
                    errors.push(error);
                    skip_to_next_option(input)?;
                }
            }
            Ok(())
        };
        let outcome = parse_all.parse2(tokens);
        if errors.is_empty() {
            errors.extend(outcome.err().or_else(|| parser.check_pairs().err()));
        }
        (parser.options, errors)
    }

    /// Whether `policy =` is the name of a constant, going by its capitals.
    pub fn names_policy(&self) -> bool {
        let Some(Expr::Path(policy)) = &self.policy else { return false };
        let last = policy.path.segments.last();
        last.is_some_and(|last| !last.ident.to_string().contains(char::is_lowercase))
    }

    /// Whether something beside `steps = unlimited` ends the attempts.
    pub fn has_own_bound(&self) -> bool {
        self.timeout.is_some() || self.until.is_some()
    }

    /// `false` only if the options rule it out. Without `on`, a policy may hold any class.
    pub fn may_retry(&self, class: &str) -> bool {
        self.when.is_some() || self.on.is_none() || self.classes().any(|it| it == class)
    }

    /// With `on = []`, `when` alone decides.
    pub fn classifies(&self) -> bool {
        self.on.is_none() || self.classes().next().is_some()
    }

    /// Those that `on` and `also_on` name.
    pub fn classes(&self) -> impl Iterator<Item = &Ident> {
        self.on.iter().flatten().chain(&self.also_on)
    }
}

struct OptionParser {
    usage: Usage,
    options: Options,
    seen: Vec<(Name, Span)>,
}

impl OptionParser {
    fn option(&mut self, input: ParseStream<'_>) -> Result<()> {
        let (name, span) = self.name(input)?;
        let options = &mut self.options;
        let value = || value::after(name, span, input);
        match name {
            Name::Steps => options.steps = Some(value()?.steps()?),
            Name::Base => options.base = Some(value()?.duration(Some("adaptive"))?),
            Name::Factor => options.factor = Some(value()?.number(None)?),
            Name::Cap => options.cap = Some(value()?.duration(None)?),
            Name::Jitter => options.jitter = Some(value()?.number(Some("full"))?),
            Name::Timeout => options.timeout = Some(value()?.duration(None)?),
            Name::On => options.on = Some(value()?.classes()?),
            Name::AlsoOn => options.also_on = value()?.classes()?,
            Name::Observe => options.observe = Some(value()?.expr),
            Name::Policy => options.policy = Some(value()?.expr),
            Name::Crate => options.runtime = Some(value()?.path()?),
            Name::Kube => options.kube = Some(value()?.kube(self.usage)?),
            Name::When => options.when = Some(value()?.expr),
            Name::Attempt => options.attempt = Some(value()?.name()?),
            Name::Key => options.key = Some(value()?.expr),
            Name::Until => options.until = Some(value()?.expr),
            Name::GiveUp => options.give_up = Some(value()?.expr),
            Name::Waive => options.waive = Some(value()?.reason()?),
            Name::Allow => options.allow = value()?.warnings()?,
        }
        if !input.is_empty() && input.parse::<Token![,]>().is_err() {
            return Err(input.error(format!("expected a `,` after the option `{name}`")));
        }
        Ok(())
    }

    fn name(&mut self, input: ParseStream<'_>) -> Result<(Name, Span)> {
        let names = || Name::ALL.iter().copied();
        let valid: Vec<_> =
            names().filter(|name| name.belongs_to(self.usage)).map(Name::as_str).collect();
        let refuse = |span, mistake| {
            Error::new(span, format!("{mistake}; the options are {}", list(&valid)))
        };
        let word = input
            .call(Ident::parse_any)
            .map_err(|error| refuse(error.span(), "expected an option".to_owned()))?;
        let mistake = match names().find(|name| word == name.as_str()) {
            None => {
                return Err(Error::new(word.span(), unknown("option", &word.to_string(), &valid)));
            }
            Some(name) if self.span_of(name).is_some() => {
                format!("`{name}` is given twice: keep one")
            }
            Some(name)
                if self.usage == Usage::Helpers
                    && !name.belongs_to(self.usage)
                    && name.belongs_to(Usage::Policy) =>
            {
                format!("`{name}` belongs in the policy, as in `policy!(policy = …, {name} = …)`")
            }
            Some(name) if !name.belongs_to(self.usage) => {
                format!("`{name}` belongs on the function or the `retry!` block, not here")
            }
            Some(name) => {
                self.seen.push((name, word.span()));
                return Ok((name, word.span()));
            }
        };
        Err(refuse(word.span(), mistake))
    }

    fn span_of(&self, wanted: Name) -> Option<Span> {
        self.seen.iter().find_map(|&(name, span)| (name == wanted).then_some(span))
    }

    fn check_pairs(&self) -> Result<()> {
        let Options { steps, base, cap, when, .. } = &self.options;
        let is_bounded = self.options.has_own_bound() || self.options.names_policy();
        let (span, message) = if let (Some(span), false) = (keyword(steps.as_ref()), is_bounded) {
            (span, UNLIMITED_NEEDS_BOUND)
        } else if let (Some(span), None) = (keyword(base.as_ref()), cap) {
            (span, ADAPTIVE_NEEDS_CAP)
        } else if self.usage == Usage::Retry && !self.options.classifies() && when.is_none() {
            (
                self.span_of(Name::On).unwrap_or_else(Span::call_site),
                "`on = []` alone retries nothing: name a class, or add `when = |error| …`",
            )
        } else {
            return Ok(());
        };
        Err(Error::new(span, message))
    }
}

fn keyword<T>(setting: Option<&Setting<T>>) -> Option<Span> {
    setting.filter(|setting| matches!(setting.source, Source::Keyword)).map(|setting| setting.span)
}

/// Skips to the next `, name =`. A comma alone may be inside a closure or a type.
fn skip_to_next_option(input: ParseStream<'_>) -> Result<()> {
    while !input.is_empty() {
        let was_comma = input.peek(Token![,]);
        input.parse::<TokenTree>()?;
        if was_comma && input.peek(Ident::peek_any) && input.peek2(Token![=]) {
            break;
        }
    }
    Ok(())
}
