#!/usr/bin/env bash
# usage: tests/debian13.sh FOLDER [COMMAND...]
# Sets up Debian 13 in FOLDER, copies this checkout there, and runs the demo, the packages'
# installation and the core's tests on PoCL and Rusticl; or else runs COMMAND there. It needs root.
# A later run with the same FOLDER does only what has changed.
set -euo pipefail
checkout=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")

core=(tests/unit tests/system/test_{library,run,wire,command,examples,pool,sources}.py)

check() {
    export CLSERVE_TEST_TRANSPORTS="ring tcp"
    ./dev demo
    ./dev test "${core[@]}" tests/security/test_{packages,sandbox}.py tests/diagnose/test_doctor.py
    export OCL_ICD_VENDORS=/etc/OpenCL/vendors/rusticl.icd RUSTICL_ENABLE=llvmpipe
    RUSTICL_FEATURES=fp64 ./dev test "${core[@]}" # some of their own kernels take doubles
    ./dev test tests/ops/test_ops_without_float64.py
    ./dev test -m slow tests/drivers/test_mesa.py
    echo "Debian 13 passes."
}

# Runs in the new root.
inside() {
    if ! dpkg-query -W rsync mesa-opencl-icd >/dev/null 2>&1; then
        apt-get update -qq
        apt-get install -y -qq --no-install-recommends rsync mesa-opencl-icd
    fi
    # By content, so that the build follows a change of checkout or branch.
    rsync -rlpc --delete --exclude='/build*' --exclude=/dist --exclude='.*/' --exclude=/.git \
        /checkout/ /src
    cd /src
    "${@:-check}"
}

# Runs in mount and PID namespaces of its own. Unlike chroot, pivot_root leaves the tests able to
# make user namespaces.
enter() {
    local root=$1 folder
    shift
    mount --bind "$root" "$root"
    cd "$root"
    mkdir -p checkout
    mount --bind -o ro "$checkout" checkout
    mount -t proc none proc
    for folder in dev sys; do
        mount --rbind /$folder $folder
    done
    pivot_root . mnt
    umount -l /mnt
    # The shell stays, to collect the orphans.
    env -i HOME=/root LANG=C.UTF-8 PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin \
        DEBIAN_FRONTEND=noninteractive {PIP_CERT,SSL_CERT_FILE}=/etc/host-certificates.crt \
        /checkout/tests/debian13.sh --inside "$@"
}

prepare() {
    local root=$1
    if [[ ! -e $root/etc/debian_version ]]; then
        [[ -z $(ls -A "$root" 2>/dev/null) ]] || refuse "$root is neither empty nor a Debian root"
        command -v debootstrap >/dev/null || apt-get install -y -qq debootstrap
        debootstrap --variant=minbase trixie "$root"
        touch "$root/etc/clserve-scratch-root"
    fi
    [[ -e $root/etc/clserve-scratch-root ]] || refuse "$root is no scratch root that this script finished"
    # No service starts, and packages come the way that they do on this host.
    install /dev/stdin "$root/usr/sbin/policy-rc.d" <<<$'#!/bin/sh\nexit 101'
    apt-config dump | sed -En '/^Acquire::(Check-|https?::)/p' >"$root/etc/apt/apt.conf.d/host"
    cp --remove-destination /etc/resolv.conf /etc/hosts "$root/etc"
    cp /etc/ssl/certs/ca-certificates.crt "$root/etc/host-certificates.crt"
}

refuse() {
    echo "debian13.sh: $1" >&2
    exit 2
}

case ${1:-} in
--inside) inside "${@:2}" ;;
--enter) enter "${@:2}" ;;
'' | -*) refuse "usage: tests/debian13.sh FOLDER [COMMAND...]" ;;
*)
    ((EUID == 0)) || refuse "this needs root"
    prepare "$(realpath -m "$1")"
    unshare --mount --pid --fork --kill-child "$0" --enter "$(realpath "$1")" "${@:2}"
    ;;
esac
