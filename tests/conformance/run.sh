#!/usr/bin/env bash
# Installs every outside suite and runs all of the ICD's tests, the slow ones too. Arguments go to
# pytest.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."

./dev build
read -ra packages < <(sed -n 's/^conformance: *//p' packages.txt)
as_root=()
((EUID == 0)) || as_root=(sudo)
dpkg -s "${packages[@]}" >/dev/null 2>&1 ||
    "${as_root[@]}" apt-get install -y -qq --no-install-recommends "${packages[@]}"
exec build/venv/bin/python -m pytest -q -rP tests/conformance "$@"
