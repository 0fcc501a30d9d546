use retry_runtime::retry_on_conflict;

struct Unique(Vec<u8>);

#[retry_on_conflict]
async fn _drains(mut items: impl Iterator<Item = u8>) -> kube::Result<Option<u8>> {
    Ok(items.next())
}

#[retry_on_conflict]
async fn _drains_with_no_mut(items: Box<dyn Iterator<Item = u8>>) -> kube::Result<Option<u8>> {
    Ok(items.next())
}

#[retry_on_conflict]
async fn _mutates_by_ref((ref mut unique, _): (Unique, u8)) -> kube::Result<Option<u8>> {
    Ok(unique.0.pop())
}

#[retry_on_conflict]
fn _drains_a_local() -> impl Future<Output = kube::Result<Option<u8>>> {
    let mut items = vec![1].into_iter().map(Box::new(|item| item) as Box<dyn Fn(u8) -> u8>);
    async move { Ok(items.next()) }
}

#[retry_on_conflict]
async fn _consumes(unique: Unique) -> kube::Result<Vec<u8>> {
    Ok(unique.0)
}

impl Unique {
    #[retry_on_conflict]
    async fn _mutates_self(mut self) -> kube::Result<Option<u8>> {
        Ok(self.0.pop())
    }
}

#[async_trait::async_trait]
trait _Store {
    #[retry_on_conflict]
    async fn mutates(&self, mut unique: Unique) -> kube::Result<Option<u8>> {
        Ok(unique.0.pop())
    }
}

fn main() {}
