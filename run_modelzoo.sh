#!/usr/bin/env bash
# ./run_modelzoo.sh CONFIG.yaml [OPTIONS]   runs a config
# ./run_modelzoo.sh test [PYTEST OPTIONS]   runs the tests
# ./run_modelzoo.sh COMMAND ...             runs any other modelzoo command
# The first call sets up .venv beside this script. PYTHON names the interpreter to build it from.
set -euo pipefail

root=$(cd "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")" && pwd)
venv=$root/.venv
pins=$root/constraints.txt
wanted=$(cat "$root/.python-version")
version=$({ echo "$root $wanted"; cat "$pins" "$root/pyproject.toml"; } | cksum)

fail() { echo "Error: $*" >&2; exit 1; }
pip_install() { "$venv/bin/python" -m pip install --quiet --disable-pip-version-check "$@"; }
is_wanted() { "$1" -c 'import sys; sys.exit("%d.%d" % sys.version_info[:2] != sys.argv[1])' "$wanted" 2>/dev/null; }
is_ready() { [ -x "$venv/bin/python" ] && [ "$(cat "$venv/ready-$1" 2>/dev/null)" = "$version" ]; }

create_venv() {
    local python
    for python in ${PYTHON:+"$PYTHON"} "python$wanted" python3 python; do
        if is_wanted "$python"; then
            "$python" -m venv --clear "$venv" || fail "$python cannot create $venv. On Debian and Ubuntu, install python$wanted-venv."
            return
        fi
    done
    fail "Python $wanted is needed. Install it, or name it in PYTHON."
}

# On Linux the plain pin brings gigabytes of CUDA. It is the last resort, and comes with the other packages.
install_cpu_torch() {
    local pin
    pin=$(grep '^torch==' "$pins")
    [ "$(uname -s)" = Linux ] || return 0
    pip_install --no-deps --no-index "$pin" 2>/dev/null && return
    pip_install --no-deps "$pin+cpu" 2>/dev/null && return
    pip_install --no-deps --index-url https://download.pytorch.org/whl/cpu --timeout 10 --retries 0 "$pin+cpu" 2>/dev/null && return
    echo "No CPU build of PyTorch was found, so the larger default build will be installed." >&2
}

# A symbolic link is made atomically, and names the process that holds the lock.
take_lock() {
    until ln -s $$ "$venv.lock" 2>/dev/null; do
        [ -w "$root" ] || fail "cannot write to $root, where .venv belongs."
        kill -0 "$(readlink "$venv.lock")" 2>/dev/null && sleep 1 || rm -f "$venv.lock"
    done
    trap 'rm -f "$venv.lock"' EXIT
}

set_up() (
    is_ready "$1" && exit
    take_lock
    is_ready "$1" && exit
    echo "Installing the $1 packages into $venv. This happens once, and may take a few minutes." >&2
    is_wanted "$venv/bin/python" && "$venv/bin/python" -m pip --version >/dev/null 2>&1 || create_venv
    install_cpu_torch
    pip_install --constraint "$pins" --editable "$root${2:-}" >&2 || fail "pip could not install the packages. Check the network, and run this again."
    "$venv/bin/python" -m compileall -q "$root"/{codegen,feature_extraction,modelzoo,targets} >&2
    echo "$version" | tee "$venv/ready-base" >"$venv/ready-$1"
)

case "${1:---help}" in
test)
    set_up test "[test]"
    cd "$root"
    exec "$venv/bin/python" -m pytest --numprocesses auto "${@:2}"
    ;;
*.[yY][aA][mM][lL] | *.[yY][mM][lL] | *.[jJ][sS][oO][nN])
    set -- run "$@"
    ;;
serve | sweep)
    set_up "$1" "[$1]"
    ;;
build | flash)
    set_up boards "[boards]"
    ;;
esac
for word in "$@"; do
    case "$word" in *.[kK][eE][rR][aA][sS] | *.[hH]5 | *.hdf5) set_up tensorflow "[tensorflow]" ;; esac
done
set_up base
exec "$venv/bin/modelzoo" "$@"
