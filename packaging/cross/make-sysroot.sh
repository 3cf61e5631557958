#!/usr/bin/env bash
# make-sysroot.sh ARCHITECTURE FOLDER PACKAGE...: unpacks Debian's packages for another processor,
# and all that they need, into FOLDER. This machine's own apt and dpkg state is left alone.
set -euo pipefail
architecture=$1 root=$(realpath -m "$2")
shift 2
[[ $(cat "$root/installed" 2>/dev/null) != "$*" ]] || exit 0

state=$(mktemp -d)
trap 'rm -rf "$state"' EXIT
mkdir -p "$state"/{lists,archives}/partial
touch "$state/status"
apt=(apt-get -qq -oAPT::Architecture="$architecture" -oAPT::Architectures="$architecture"
    -oDir::State="$state" -oDir::State::status="$state/status" -oDir::Cache="$state"
    -oAPT::Sandbox::User="$(id -un)")
"${apt[@]}" update
"${apt[@]}" install --download-only --no-install-recommends -y "$@"

rm -rf "$root"
mkdir -p "$root/usr/lib"
ln -s usr/lib "$root/lib"
for package in "$state"/archives/*.deb; do
    dpkg-deb --fsys-tarfile "$package" | tar -x --keep-directory-symlink -C "$root"
done
find "$root/usr/lib" -lname '/*' -print0 | while IFS= read -rd '' link; do
    ln -sfn "$root$(readlink "$link")" "$link"
done
echo "$*" >"$root/installed"
