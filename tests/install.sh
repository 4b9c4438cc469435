#!/usr/bin/env bash
# Install the wheel or URL in $1 into a clean environment, and use it outside the checkout.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"
unset PYTHONPATH

"$root/.venv/bin/uv" venv -q --python "$root/.venv/bin/python" env
"$root/.venv/bin/uv" pip install -q --python env "$1"
test -f env/lib/*/site-packages/transqr/py.typed
test ! -e env/bin/nbdev-export

env/bin/python -m transqr
test -s transqr_demo.png
sed -n '/^```python$/,/^```$/{/^```/!p}' "$root/README.md" > example.py
test -s example.py
MPLBACKEND=agg env/bin/python example.py
