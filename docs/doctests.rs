//! Compiles and runs the code blocks of the README and the docs.

macro_rules! pages {
    ($($name:ident: $path:literal,)*) => {$(
        #[cfg(doctest)]
        #[doc = include_str!($path)]
        mod $name {}
    )*};
}

pages! {
    readme: "../README.md",
    architecture: "architecture.md",
    from_go: "from-go.md",
    performance: "performance.md",
    recipes: "recipes.md",
    teams: "teams.md",
    testing: "testing.md",
    when_not_to_retry: "when-not-to-retry.md",
}
