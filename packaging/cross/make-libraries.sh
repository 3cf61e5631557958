#!/usr/bin/env bash
# make-libraries.sh SYSTEM PACKAGE...: builds the distribution's source packages, in this order, as
# static libraries for `windows` or `macos`, into build-SYSTEM/root. Their licences go in its
# share/licenses. This machine's own apt and dpkg state is left alone.
set -euo pipefail
here=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
system=$1
shift
root=$(realpath -m "$here/../../build-$system/root")

case $system in
windows)
    compiler="x86_64-w64-mingw32-gcc-win32 -specs=$here/ucrt.specs"
    archiver=x86_64-w64-mingw32-ar
    # OpenSSL looks for its settings and modules there, so only administrators may write to them.
    openssl_options=(mingw64 '--openssldir=C:/Program Files/Common Files/SSL')
    ;;
macos)
    compiler=$here/zig-cc.sh
    archiver=llvm-ar
    # zig has no CommonCrypto, so random bytes come from the kernel.
    openssl_options=(darwin64-arm64 --openssldir=/etc/ssl no-autoload-config
        -DOPENSSL_NO_APPLE_CRYPTO_RANDOM)
    ;;
esac

fetch() {
    if [[ ! -e $work/sources.list ]]; then
        # shellcheck disable=SC1091,SC2016 # apt expands these fields
        apt-get indextargets --format 'deb-src $(REPO_URI) $(RELEASE) $(COMPONENT)' \
            "Release: $(. /etc/os-release && echo "$VERSION_CODENAME")" 'Identifier: Packages' |
            sort -u >"$work/sources.list"
        "${apt[@]}" update
    fi
    "${apt[@]}" source --download-only "$1"
    dpkg-source --extract "$1"_*.dsc "$1"
}

with_cmake() {
    cmake -S . -B built -G Ninja --toolchain "$here/$system.cmake" \
        -DCMAKE_BUILD_TYPE=Release -DCMAKE_POSITION_INDEPENDENT_CODE=ON -DBUILD_TESTING=OFF \
        -DCMAKE_INSTALL_PREFIX="$root" -DCMAKE_INSTALL_LIBDIR:STRING=lib -DBUILD_SHARED_LIBS=OFF "$@"
    cmake --build built --parallel "$(nproc)" --target install
}

# by_hand NAME PC_NAME FILE...: for a library that is only these C files and public headers.
by_hand() {
    local name=$1 pc_name=$2
    shift 2
    # shellcheck disable=SC2086 # the compiler has arguments
    printf '%s\n' "$@" | grep '\.c$' | xargs -n 1 -P "$(nproc)" $compiler -O2 -fPIC -c "${flags[@]}"
    "$archiver" rcs "$root/lib/lib$name.a" ./*.o
    printf '%s\n' "$@" | grep '\.h$' | xargs cp -t "$root/include"
    printf '%s\n' "Name: $name" "Description: $name" "Version: ${version#*:}" \
        "Libs: -L$root/lib -l$name" >"$root/lib/pkgconfig/$pc_name.pc"
}

# The client speaks only TLS 1.3.
build_openssl() {
    local unused=(aria bf camellia cast cmp cms comp ct deprecated des dsa dso dtls ec2m engine idea
        legacy md4 module ocb psk rc2 rc4 rmd160 scrypt seed shared siphash siv sm2 sm3 sm4 srp srtp
        tests ts ui-console whirlpool)
    CC=$compiler AR=$archiver RANLIB="$archiver s" CFLAGS=-O2 \
        ./Configure "${openssl_options[@]}" --prefix="$root" --libdir=lib "${unused[@]/#/no-}"
    make -j "$(nproc)" build_libs
    make install_dev
}

build() {
    local flags=()
    case $1 in
    cmocka) with_cmake -DWITH_EXAMPLES=OFF -DPICKY_DEVELOPER=OFF ;;
    libcsv) by_hand csv libcsv libcsv.c csv.h ;;
    libjpeg-turbo) with_cmake -DENABLE_SHARED=OFF -DWITH_SIMD=OFF -DWITH_TURBOJPEG=OFF ;;
    # Without awk it takes its stock settings. Its scripts would read zig's zlib.h in place of ours.
    libpng1.6) with_cmake -D{AWK,PNG_{SHARED,TESTS,EXECUTABLES,HARDWARE_OPTIMIZATIONS}}=OFF ;;
    libuv1)
        flags=(-Iinclude -Isrc -DWIN32_LEAN_AND_MEAN -D_WIN32_WINNT=0x0602 -fno-strict-aliasing)
        by_hand uv libuv src/*.c src/win/*.c include/uv.h
        cp -r include/uv "$root/include"
        ;;
    libzip)
        with_cmake -DENABLE_{COMMONCRYPTO,GNUTLS,MBEDTLS,OPENSSL,WINDOWS_CRYPTO,BZIP2,LZMA,ZSTD}=OFF \
            -DBUILD_{TOOLS,REGRESS,EXAMPLES,DOC}=OFF
        ;;
    libzstd)
        flags=(-DZSTD_DISABLE_ASM)
        by_hand zstd libzstd lib/{common,compress,decompress}/*.c lib/zstd{,_errors}.h
        ;;
    # Only its tests need the C++ compiler that it asks for.
    msgpack-c) with_cmake -DMSGPACK_BUILD_{TESTS,EXAMPLES}=OFF -DCMAKE_CXX_COMPILER{=/bin/true,_FORCED=ON} ;;
    openssl) build_openssl ;;
    zlib)
        flags=(-DHAVE_UNISTD_H)
        by_hand z zlib ./*.c zlib.h zconf.h
        ;;
    *) false ;;
    esac
}

work=$(mktemp -d)
exec 3>&2
trap '(($?)) && tail -n 40 "$work/log" >&3; rm -rf "$work"' EXIT
mkdir -p "$work/lists/partial" "$root"/{include,lib/pkgconfig,share/licenses}
apt=(apt-get -qq -oDir::State::Lists="$work/lists" -oDir::Cache="$work" -oDir::Etc::SourceParts=-
    -oDir::Etc::SourceList="$work/sources.list" -oAPT::Sandbox::User="$(id -un)")
for package in "$@"; do
    licences=$root/share/licenses/$package
    [[ ! -e $licences/version ]] || continue
    echo "dev: building $package for $system, into $root" >&2
    {
        cd "$work"
        fetch "$package"
        cd "$package"
        version=$(dpkg-parsechangelog --show-field Version)
        build "$package"
    } >"$work/log" 2>&1
    install -D -m 644 debian/copyright "$licences/copyright"
    echo "$version" >"$licences/version"
done
