# shellcheck shell=sh
# Sourced by the scripts beside it. Moves to the top of the checkout, and checks for Rust.

cd -- "$(dirname -- "$0")/.." || exit

if ! command -v cargo >/dev/null; then
  echo "error: cargo is not on the PATH; install Rust 1.95 or later" >&2
  exit 1
fi

# lab PROFILE ARGUMENT...: builds undrift and the lab side by side, and runs the lab.
lab() {
  profile=$1
  shift
  cargo build --locked --profile "$profile" --bins &&
    cargo run --locked --profile "$profile" --quiet --bin undrift-lab -- "$@"
}
