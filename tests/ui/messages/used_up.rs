use retry_runtime::retry_on_conflict;

#[retry_on_conflict]
async fn _converts(name: impl Into<String>) -> kube::Result<String> {
    let name = name.into();
    Ok(name)
}

#[retry_on_conflict]
async fn _calls_once<F>(change: F) -> kube::Result<()>
where
    F: FnOnce() + Send + 'static,
{
    change();
    Ok(())
}

#[retry_on_conflict]
async fn _awaits(write: impl Future<Output = kube::Result<()>>) -> kube::Result<()> {
    write.await
}

#[retry_on_conflict]
async fn _in_a_macro(name: impl Into<String>) -> kube::Result<Vec<String>> {
    Ok(vec![name.into()])
}

#[async_trait::async_trait]
trait _Store {
    #[retry_on_conflict]
    async fn iterates(&self, items: impl IntoIterator<Item = u8> + Send) -> kube::Result<Vec<u8>> {
        Ok(Vec::from_iter(items))
    }
}

trait Name: Into<String> + Clone {}

#[retry_on_conflict]
async fn _sound<F: FnOnce() + Copy, G: FnOnce()>(
    name: impl Into<String> + Clone,
    other: impl Into<String> + Name,
    shown: impl Into<String> + ToString + std::fmt::Display,
    hidden: impl Into<String> + std::fmt::Display,
    (f, g): (F, G),
) -> kube::Result<[String; 4]>
where
    G: Clone,
{
    (f(), g());
    let hidden = format!("{hidden}");
    Ok([name.into(), other.into(), shown.to_string(), hidden.into()])
}

fn main() {}
