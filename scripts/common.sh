# shellcheck shell=sh
# Sourced by the scripts beside it. Moves to the top of the checkout, and checks for Rust.

cd -- "$(dirname -- "$0")/.." || exit

if ! command -v cargo >/dev/null; then
  echo "error: cargo is not on the PATH; install Rust 1.95 or later" >&2
  exit 1
fi

# install_tools PROFILE GROUP...: installs groups of the lab's tools, and prints their directories.
# Called before the long build, so that a missing Python or conda is reported early.
install_tools() {
  profile=$1
  shift
  cargo run --locked --profile "$profile" --bin undrift-lab -- install "$@"
}

# lab PROFILE ARGUMENT...: builds undrift and the lab side by side, and runs the lab.
lab() {
  profile=$1
  shift
  cargo build --locked --profile "$profile" --bins &&
    cargo run --locked --profile "$profile" --quiet --bin undrift-lab -- "$@"
}
