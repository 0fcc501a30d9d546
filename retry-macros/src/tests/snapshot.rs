use quote::quote;

use crate::expand;

/// The architecture page links to this file.
const SNAPSHOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src/tests/expansion.txt");

#[test]
fn the_expansion_is_as_in_its_snapshot() {
    let function = quote! {
        async fn rename(api: &Api<Pod>, name: String) -> kube::Result<Pod> {
            body(api, name).await
        }
    };
    let expanded = expand::attribute(quote!(steps = 3), &function);
    let expanded = prettyplease::unparse(&syn::parse2(expanded).unwrap());
    if std::env::var_os("TRYBUILD").is_some_and(|it| it == "overwrite") {
        std::fs::write(SNAPSHOT, &expanded).unwrap();
    }
    assert_eq!(
        expanded,
        std::fs::read_to_string(SNAPSHOT).unwrap(),
        "set TRYBUILD=overwrite to accept"
    );
}
