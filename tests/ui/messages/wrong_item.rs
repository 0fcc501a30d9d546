use retry_runtime::retry_on_conflict;

#[retry_on_conflict]
fn not_async() -> kube::Result<()> {
    Ok(())
}

#[retry_on_conflict]
async fn no_result() {}

#[retry_on_conflict]
struct NotAFunction;

trait Store {
    #[retry_on_conflict]
    async fn no_body(&self) -> kube::Result<()>;
}

#[retry_on_conflict]
fn returns_early(early: bool) -> futures::future::BoxFuture<'static, kube::Result<()>> {
    if early {
        return Box::pin(async { Ok(()) });
    }
    Box::pin(async { Ok(()) })
}

// What `#[async_trait]` and then `#[autometrics]` make of a method.
#[retry_on_conflict]
fn _measured<'async_trait>() -> futures::future::BoxFuture<'async_trait, kube::Result<()>> {
    let result = (move || Box::pin(async move { Ok(()) }))();
    result
}

#[retry_on_conflict(attempt = count)]
async fn hides(count: u32) -> kube::Result<u32> {
    Ok(count)
}

#[retry_on_conflict(steps = steps)]
async fn at_run_time(steps: u32) -> kube::Result<u32> {
    Ok(steps)
}

fn main() {
    let _ = (not_async(), no_result(), NotAFunction, returns_early(true), hides(1), at_run_time(1));
}
