use retry_runtime::retry_on_conflict;

struct Opaque;

#[retry_on_conflict]
async fn opaque() -> Result<(), Opaque> {
    Err(Opaque)
}

#[retry_on_conflict]
async fn unbounded<E>(make: fn() -> E) -> Result<(), E> {
    Err(make())
}

fn main() {
    drop((opaque(), unbounded(|| 1)));
}
