#!/bin/sh
# The C compiler for macOS: zig, which `./dev macos` has installed.
tools=${0%/*}/../../build-macos/tools
export ZIG_GLOBAL_CACHE_DIR="$tools/cache" ZIG_LOCAL_CACHE_DIR="$tools/cache"
# zlib and libpng take the macros that it would define for those of the Mac OS before X.
exec "$tools"/lib/python3*/site-packages/ziglang/zig cc -target aarch64-macos.11.0 \
    -fno-define-target-os-macros -fvisibility=hidden "$@"
