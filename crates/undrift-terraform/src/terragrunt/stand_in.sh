#!/bin/sh
# Takes the place of `tofu` while Terragrunt renders a unit, and touches no backend. Terragrunt
# calls it for the outputs of dependencies, which undrift reads from their states.
set -eu

private=${0%/*}
init_arguments="$private/init-$(pwd -P | cksum | tr -d ' ')"

case ${1-} in
version | -version | --version)
    echo "OpenTofu v1.11.5"
    ;;
init)
    printf '%s\0' "$@" >"$init_arguments"
    # Terragrunt would copy the lock file of the dependency's source into the checkout.
    case $(pwd -P) in "$private"/*) rm -f .terraform.lock.hcl ;; esac
    ;;
output)
    {
        printf '%s\0' "$(pwd -P)" \
            "${AWS_ACCESS_KEY_ID-}" "${AWS_SECRET_ACCESS_KEY-}" "${AWS_SESSION_TOKEN-}"
        if [ -e "$init_arguments" ]; then cat "$init_arguments"; fi
    } >"$private/$$.draft"
    mv "$private/$$.draft" "$private/$$.question"
    until [ -e "$private/$$.answer" ]; do
        kill -0 "$UNDRIFT_PID"
        sleep 0.05
    done
    cat "$private/$$.answer"
    rm "$private/$$.answer"
    ;;
*)
    echo "undrift does not run \`tofu ${1-}\` for Terragrunt" >&2
    exit 1
    ;;
esac
