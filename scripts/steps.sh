# Runs and times the steps of `.ci/run` and `check-release`, which source this at the checkout's root.

export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$PWD/target}
times=()

step() {
  local start=$SECONDS command=${*#"$PWD"/}
  printf '\n==> [%d s] %s\n' "$start" "$command"
  "$@"
  times+=("$(printf '%5d s  %.110s' $((SECONDS - start)) "$command")")
}

passed() {
  printf '%s\n' '' "${times[@]}" '' "Every check passed, in $SECONDS s."
}
