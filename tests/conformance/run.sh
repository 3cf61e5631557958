#!/usr/bin/env bash
# Installs every outside suite and runs all of the ICD's tests, the slow ones too. Arguments go to
# pytest.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."

read -ra packages < <(sed -n 's/^conformance: *//p' packages.txt)
as_root=()
((EUID == 0)) || as_root=(sudo)
if ! dpkg -s "${packages[@]}" >/dev/null 2>&1; then
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" apt-get install -y -qq --no-install-recommends "${packages[@]}"
fi
exec ./dev test -n0 -m 'slow or not slow' -rP tests/conformance "$@"
