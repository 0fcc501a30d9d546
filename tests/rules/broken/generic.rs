retry_runtime::enforce!(platform::STRICT);

struct Store<const N: u32>;

impl<const N: u32> Store<N> {
    #[retry_runtime::retry_on_conflict(policy = platform::TEAM, steps = N, kube = none)]
    async fn save(&self) -> Result<(), String> {
        Ok(())
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    Store::<5>.save().await.unwrap();
    Store::<6>.save().await.unwrap();
}
