use retry_runtime::retry_on_conflict;

#[retry_on_conflict]
async fn optional() -> Option<u8> {
    None
}

fn main() {
    drop(optional());
}
