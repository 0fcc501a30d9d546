//! Where the bans in `clippy.toml` fire. Clippy runs this test: it fails on any that is not expected,
//! and on an `#[expect]` that isn't met.

#![allow(clippy::unused_async)]

use retry_runtime::{retry, retry_on_conflict};

type Reply = Result<(), String>;

pub struct Api;

impl Api {
    pub async fn replace(&self, _: &str, (): &(), (): &()) -> Reply {
        Ok(())
    }

    pub async fn replace_status(&self, _: &str, (): &(), (): &()) -> Reply {
        Ok(())
    }

    pub async fn delete(&self) -> Reply {
        Ok(())
    }
}

#[retry_on_conflict(kube = none)]
pub async fn lifted(api: &Api) -> Reply {
    let mut last = api.replace("a", &(), &()).await;
    last?;
    last = Api::replace_status(api, "a", &(), &()).await;
    tokio::try_join!(api.replace("a", &(), &()))?;
    tokio::select! { reply = api.replace("a", &(), &()) => reply? }
    last.and(api.replace_status("a", &(), &()).await)
}

pub async fn in_a_block(api: &Api) -> Reply {
    retry!(kube = none, async { api.replace("a", &(), &()).await }).await
}

#[expect(clippy::disallowed_methods)]
pub async fn outside(api: &Api) -> Reply {
    api.replace("a", &(), &()).await
}

#[expect(clippy::disallowed_methods)]
#[retry_on_conflict(kube = none)]
pub async fn another_ban_in_the_same_statement(api: &Api) -> Reply {
    api.replace("a", &(), &()).await.and(api.delete().await)
}

#[expect(clippy::disallowed_methods)]
#[retry_on_conflict(kube = none)]
pub async fn another_method_of_that_name(name: &str) -> Result<String, String> {
    Ok(name.replace('a', "b"))
}

#[retry_on_conflict(kube = none)]
pub async fn a_nested_function(api: &Api) -> Reply {
    #[expect(clippy::disallowed_methods)]
    async fn nested(api: &Api) -> Reply {
        api.replace("a", &(), &()).await
    }
    nested(api).await
}

#[expect(clippy::disallowed_methods)]
#[retry_on_conflict(kube = none)]
pub async fn a_macro_with_only_the_name(api: &Api, replace: bool) -> Reply {
    tokio::select! { reply = api.delete(), if replace => reply }
}

#[expect(clippy::disallowed_methods)]
#[retry_on_conflict(kube = none, on = [throttled])]
pub async fn no_conflict_is_retried(api: &Api) -> Reply {
    api.replace("a", &(), &()).await
}

#[retry_on_conflict(kube = none)]
pub async fn a_macro_that_never_ends(api: &Api, is_due: bool) -> Reply {
    if is_due {
        let (): () = tokio::select! { reply = api.replace("a", &(), &()) => return reply };
    }
    Ok(())
}

pub struct Cache;

impl Cache {
    #[must_use]
    pub fn replace(&self, _: u8, _: &u8, name: &str) -> String {
        name.to_owned()
    }
}

pub struct Text;

impl Text {
    #[must_use]
    pub fn replace<T: Default>(&self, _: u8, _: u8, _: u8) -> T {
        T::default()
    }
}

#[retry_on_conflict(kube = none)]
pub async fn another_type_is_still_inferred(text: &Text) -> Result<u8, String> {
    Ok(text.replace(1, 2, 3))
}

#[retry_on_conflict(kube = none)]
pub async fn lifted_though_not_awaited(api: &Api, params: &()) -> Reply {
    let (first, second) = (api.replace("a", &(), &()), api.replace("a", params, &()));
    first.await.and(second.await)
}

#[expect(unused_must_use)]
#[retry_on_conflict(kube = none)]
pub async fn another_type_is_still_coerced_and_must_be_used(
    cache: &Cache,
) -> Result<usize, String> {
    cache.replace(1, &2, "a");
    Ok(str::len(&cache.replace(1, &2, "a")))
}

#[expect(clippy::disallowed_methods)]
#[retry_on_conflict(kube = none)]
pub async fn another_macro(api: &Api) -> Reply {
    std::pin::pin!(api.replace("a", &(), &())).await
}

#[expect(clippy::disallowed_methods)]
#[retry_on_conflict(kube = none)]
pub async fn not_awaited_and_with_no_sign_of_params(api: &Api, options: &()) -> Reply {
    let write = api.replace("a", options, &());
    write.await
}
