#!/usr/bin/env bash
# Installs lanewise as a new user would, and uses it: in a clean environment outside the checkout, with no
# compiler on PATH, an awkward HOME and a read-only site-packages.
#
#   scripts/check_install.sh [REQUIREMENT]    a wheel or a git URL; by default, a wheel of the last commit
#
# Run as root, it becomes the user `nobody`. PYTHON must then be one that this user can run.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'chmod -R u+w "$work"; rm -rf "$work"' EXIT
home="$work/Zoë's home"
venv="$home/my environment"
mkdir -p "$home" "$work/empty"

as_user=()
python=${PYTHON:-python3}
if [ "$(id -u)" = 0 ]; then
    as_user=("$(command -v setpriv)" --reuid=nobody --regid="$(id -g nobody)" --clear-groups)
    python=${PYTHON:-/usr/bin/python3}
    chmod 755 "$work"
    chown nobody "$home"
fi

"$python" -m venv "$venv"
requirement=${1:-}
if [ -z "$requirement" ]; then
    mkdir "$work/source"
    git -C "$checkout" archive HEAD | tar -x -C "$work/source"
    "$venv/bin/python" -m pip wheel --quiet --no-deps --wheel-dir "$work" "$work/source"
    requirement=$(echo "$work"/lanewise-*.whl)
fi
"$venv/bin/python" -m pip install --quiet --no-compile "$requirement"
if [ -d "$work/source" ]; then
    diff -r "$work/source/src/lanewise" "$venv"/lib/*/site-packages/lanewise
fi
chmod -R a+rX,a-w "$venv"
cp -r "$checkout/examples" "$checkout/scripts/use_installed.py" "$home"
chmod -R a+rX "$home/examples" "$home/use_installed.py"

cd "$home"
# The prefix gives Python somewhere to keep bytecode, which is quicker than having pip compile all of it.
user() { env -i HOME="$home" PATH="$work/empty" PYTHONPYCACHEPREFIX="$home/bytecode" "${as_user[@]}" "$@"; }
user "$venv/bin/lanewise" --version
user "$venv/bin/lanewise" run examples/mfma_gemm.hip
user "$venv/bin/lanewise" probe
user "$venv/bin/python" use_installed.py
user "$venv/bin/lanewise" hipcc examples/mfma_gemm.hip -o "my program"
user "./my program"
user "$venv/bin/lanewise" cache
