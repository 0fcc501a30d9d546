//! Any tokens give code or a message, never a panic. `FUZZ_SEED` and `FUZZ_ROUNDS` widen the search.

use fastrand::Rng;
use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};

use crate::function::{Function, Item};
use crate::options::Options;
use crate::{expand, warnings};

const OPTIONS: &[&str] = &[
    "",
    r#"steps = 5, base = "10ms", factor = 1.5, cap = "1m 30s", jitter = 0.1, timeout = LIMIT"#,
    r#"steps = unlimited, timeout = "1s", base = adaptive, cap = "1s", jitter = full,"#,
    "on = [conflict], also_on = [not_found], when = move |e| e.is(a, b), observe = |e| self.log(e), attempt = n",
    "policy = policy!(policy = T::P, steps = a::N), until = self.stop(), give_up = |e, n| e, waive = \"w\", allow = [stale_write]",
    "policy = self.policy, steps = N, key = (\"a\", [name, b]), crate = a::b, kube = none",
];

const FUNCTIONS: &[&str] = &[
    "pub async fn f<T>(&mut self, mut a: T, (ref mut b, _): (B, C), #[cfg(x)] c: Option<&mut C>) -> Result<impl Tr> \
     { #![allow(x)] let mut o = a.clone(); g(self, b, c); api.replace(n, &pp, &o).await }",
    "async fn f(&mut self, q: &mut Q, tx: Sender) -> Result<&str> { let l = api.get(n).await?; drop(tx); l.a.append(q); \
     let _ = api.patch(n, &pp, &json!({\"metadata\": [{\"path\": l.v}]})).await; if a { return b?; } info!(self.a); Ok(move || self) }",
    "fn f(self: Pin<&mut Self>, a: A) -> impl Future<Output = R> { let (mut b, c) = a; async { self.g(b, \"{c}\") }.boxed() }",
    "fn f<'async_trait>(self) -> Pin<Box<dyn Future<Output = R>>> \
     { Box::pin(async move { let __self = self; let __ret: R = { __self.g() }; __ret }) }",
    "fn f<'async_trait>(a: A) -> Pin<Box<dyn Future<Output = R>>> \
     { Box::pin(async move { let a = a; let __ret: R = g(a); __ret }) }",
    "async fn f(a: A) -> R { let __tracing_instrument_future = async move \
     { let x = async move { a }.await; ::tracing::event!(target: t); x }; run() }",
];

const WORDS: &str = r#"
    steps base on policy when key attempt crate kube unlimited full other self Self async move fn mut ref let
    return use _ r#type __self __ret replace é , , = = ; : :: . - # ! & | < > -> 'a () [] {} 0 1 -1 0.5 1e999 0x10 10ms
    99999999999999999999 1u8 1fé true 'c' b"1s" c"1s" "" "0" "-1s" "1M" "é" "1.s" ".5s" "1e3s" "0.0000000001s"
    "18446744073709551615s 1000000000ns" "99999999999y" "{self}"
"#;

pub fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

fn pick(rng: &mut Rng, sources: &[&str]) -> TokenStream {
    sources[rng.usize(..sources.len())].parse().unwrap()
}

/// Drops, doubles, replaces or wraps about one token in `rarity`.
fn mutate(tokens: TokenStream, words: &[TokenTree], rarity: u32, rng: &mut Rng) -> TokenStream {
    let mut mutated = Vec::new();
    for token in tokens {
        let token = match token {
            TokenTree::Group(it) => {
                Group::new(it.delimiter(), mutate(it.stream(), words, rarity, rng)).into()
            }
            token => token,
        };
        let word = words[rng.usize(..words.len())].clone();
        match rng.u32(..4 * rarity) {
            0 => {}
            1 => mutated.extend([token, word]),
            2 => mutated.push(word),
            3 => mutated.push(Group::new(Delimiter::None, token.into()).into()),
            _ => mutated.push(token),
        }
    }
    mutated.into_iter().collect()
}

#[test]
fn any_tokens_give_code_or_a_message() {
    let words: Vec<_> = pick(&mut Rng::new(), &[WORDS]).into_iter().collect();
    let rng = &mut Rng::with_seed(setting("FUZZ_SEED", 409));
    let (mut expanded, mut refused) = (0, 0);
    for _ in 0..setting("FUZZ_ROUNDS", 1000) {
        let rarity = [1, 10, 40, 1000][rng.usize(..4)];
        let options = mutate(pick(rng, OPTIONS), &words, rarity, rng);
        let function = mutate(pick(rng, FUNCTIONS), &words, [2, 40, 1000][rng.usize(..3)], rng);
        let block = mutate(
            pick(rng, &["async move { api.replace(n, &pp, &o).await }"]),
            &words,
            rarity,
            rng,
        );

        let outputs = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            // The macros would hide a panic of the scan.
            if let Ok(Function { body, bindings, .. }) =
                Item::parse(function.clone()).and_then(Function::check)
            {
                warnings::find(&Options::default(), &body.code, Some(&bindings));
                warnings::find(&Options::default(), &body.code, None);
            }
            [
                expand::attribute(options.clone(), &function),
                expand::retry(quote::quote!(#options, #block)),
                expand::policy(options.clone()),
                expand::classify(quote::quote!(&error, #options)),
                expand::retrying(quote::quote!(api, POLICY, #options)),
                expand::retrying(options.clone()),
            ]
        }));
        let outputs =
            outputs.unwrap_or_else(|_| panic!("on {options}\nand {function}\nand {block}"));
        assert!(outputs.iter().all(|output| !output.is_empty()));

        let text = outputs[0].to_string();
        if text.contains("compile_error") {
            refused += 1;
        } else {
            expanded += 1;
            assert!(text.contains("__retry_call"), "silently not retried: {function}");
            let is_rust = |tokens: &TokenStream| {
                syn::parse_str::<syn::ImplItemFn>(&tokens.to_string()).is_ok()
            };
            // A mutation can part a lifetime from its `'`, which no source file does.
            let is_source = options.to_string().parse::<TokenStream>().is_ok();
            assert!(
                !is_source || !is_rust(&function) || is_rust(&outputs[0]),
                "{options}\nand {function}\ngave {text}"
            );
        }
    }
    assert!(expanded > 100 && refused > 100, "{expanded} expanded, {refused} refused");
}
