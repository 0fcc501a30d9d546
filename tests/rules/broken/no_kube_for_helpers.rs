fn main() {
    retry_runtime::retrying!((), retry_runtime::Policy::DEFAULT);
}
