//! Searches and edits of code that stays raw tokens.

use proc_macro2::{Delimiter, Group, Ident, TokenStream, TokenTree};
use quote::ToTokens;
use syn::Path;

pub fn is_punct(token: Option<&TokenTree>, wanted: char) -> bool {
    matches!(token, Some(TokenTree::Punct(punct)) if punct.as_char() == wanted)
}

pub fn is_word(token: Option<&TokenTree>, wanted: &str) -> bool {
    matches!(token, Some(TokenTree::Ident(ident)) if ident == wanted)
}

/// Whether the path's last name is one of these.
pub fn ends_in(path: &Path, names: &[&str]) -> bool {
    path.segments.last().is_some_and(|last| names.iter().any(|name| last.ident == name))
}

/// Removes and returns the `{ … }` that ends `tokens`, also if `macro_rules!` has wrapped it.
pub fn pop_block(tokens: &mut Vec<TokenTree>) -> Option<Group> {
    loop {
        match tokens.pop()? {
            TokenTree::Group(group) if group.delimiter() == Delimiter::Brace => return Some(group),
            TokenTree::Group(group) if group.delimiter() == Delimiter::None => {
                tokens.extend(group.stream());
            }
            other => {
                tokens.push(other);
                return None;
            }
        }
    }
}

pub fn with_stream(group: &Group, stream: TokenStream) -> Group {
    let mut changed = Group::new(group.delimiter(), stream);
    changed.set_span(group.span());
    changed
}

/// The code as text, with no spaces.
pub fn compact(code: &impl ToTokens) -> String {
    code.to_token_stream().to_string().split_whitespace().collect()
}

/// A token among its neighbours.
#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    tokens: &'a [TokenTree],
    index: usize,
    in_macro: bool,
}

impl<'a> Cursor<'a> {
    pub fn at(self, offset: isize) -> Option<&'a TokenTree> {
        self.tokens.get(self.index.checked_add_signed(offset)?)
    }

    /// The tokens after this one in its group.
    pub fn rest(self) -> &'a [TokenTree] {
        &self.tokens[self.index + 1..]
    }

    /// Whether this is a name that can be a variable: not a field, a label or part of a path.
    pub fn is_variable(self) -> bool {
        let is_field = is_punct(self.at(-1), '.') && !is_punct(self.at(-2), '.');
        // In a macro, what looks like a label may be a value, as in `json!({key: 1})`.
        let is_label = is_punct(self.at(1), ':') && (!self.in_macro || is_punct(self.at(2), ':'));
        matches!(self.at(0), Some(TokenTree::Ident(_))) && !is_field && !is_label
    }

    /// Whether this is a string that names `name` as `format!` would.
    pub fn formats(self, name: &str) -> bool {
        let Some(TokenTree::Literal(literal)) = self.at(0) else { return false };
        let text = literal.to_string();
        let uses = [format!("{{{name}}}"), format!("{{{name}:"), format!("{name}$")];
        uses.iter().any(|it| text.contains(it))
    }
}

/// Whether `test` holds for any token, however deeply nested.
pub fn any(stream: TokenStream, test: &mut impl FnMut(Cursor<'_>) -> bool) -> bool {
    fn walk(
        stream: TokenStream,
        in_macro: bool,
        test: &mut impl FnMut(Cursor<'_>) -> bool,
    ) -> bool {
        let tokens: Vec<_> = stream.into_iter().collect();
        tokens.iter().enumerate().any(|(index, token)| {
            let cursor = Cursor { tokens: &tokens, index, in_macro };
            match token {
                TokenTree::Group(group) => {
                    walk(group.stream(), in_macro || is_punct(cursor.at(-1), '!'), test)
                }
                _ => test(cursor),
            }
        })
    }
    walk(stream, false, test)
}

pub fn has_word(stream: TokenStream, word: &str) -> bool {
    any(stream, &mut |token| is_word(token.at(0), word))
}

/// Whether the code may use the variable. It errs towards yes.
pub fn mentions(stream: TokenStream, variable: &Ident) -> bool {
    let written = variable.to_string();
    let name = written.trim_start_matches("r#");
    any(stream, &mut |token| match token.at(0) {
        Some(TokenTree::Ident(word)) => {
            word.to_string().trim_start_matches("r#") == name && token.is_variable()
        }
        _ => token.formats(name),
    })
}

/// Replaces the variable `name`, though not in a nested function or a `use`, where it means
/// something else.
pub fn replace(
    stream: TokenStream,
    name: &str,
    with: &impl Fn(&Ident) -> TokenTree,
) -> TokenStream {
    let tokens: Vec<_> = stream.into_iter().collect();
    let mut in_item = false;
    let replaced = tokens.iter().enumerate().map(|(index, token)| {
        let cursor = Cursor { tokens: &tokens, index, in_macro: false };
        match token {
            TokenTree::Punct(punct) if punct.as_char() == ';' => in_item = false,
            TokenTree::Group(group) if in_item => in_item = group.delimiter() != Delimiter::Brace,
            TokenTree::Group(group) => {
                return with_stream(group, replace(group.stream(), name, with)).into();
            }
            TokenTree::Ident(ident) if ident == "use" => in_item = true,
            TokenTree::Ident(ident) if ident == "fn" => {
                in_item |= matches!(cursor.at(1), Some(TokenTree::Ident(_)));
            }
            TokenTree::Ident(ident) if ident == name && cursor.is_variable() => return with(ident),
            _ => {}
        }
        token.clone()
    });
    replaced.collect()
}
