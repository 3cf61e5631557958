#!/usr/bin/env bash
# build.sh FOLDER: builds the source archive and the manylinux wheel into dist/. `./dev wheel` has
# put a compiler for glibc 2.28 in FOLDER/tools, and the libraries in FOLDER/root/usr/local.
set -euo pipefail
here=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
work=$(realpath "$1")
libraries=$work/root/usr/local
multiarch=$(gcc -print-multiarch)

# What conda-forge lacks comes from the distribution, with kernel headers that know Landlock.
ln -sf /usr/include/{csv.h,linux,asm-generic,systemd,"$multiarch/asm"} /usr/include/[vV]kFFT* \
    "$libraries/include"
ln -sf "/usr/lib/$multiarch"/libcsv.so* "$libraries/lib"
ln -sf libsystemd.so.0 "$libraries/lib/libsystemd.so"
printf '%s\n' 'Name: systemd' 'Description: systemd' 'Version: 0' 'Libs: -L/usr/local/lib -lsystemd' \
    >"$libraries/lib/pkgconfig/libsystemd.pc"
# conda's compiler would send programs, and so auditwheel, to the libraries of the tools.
sed -i "s|-rpath $work/tools/lib||" "$work"/tools/lib/gcc/*/*/specs

export PATH=$work/tools/bin:$PATH
export CC=x86_64-conda-linux-gnu-gcc
export CFLAGS="-O2 -D_FORTIFY_SOURCE=2 -isystem $libraries/include"
export LDFLAGS="-pthread -L$libraries/lib -Wl,-rpath-link,$libraries/lib,-z,relro,-z,now"
export PKG_CONFIG_SYSROOT_DIR=$work/root
export PKG_CONFIG_LIBDIR=$libraries/lib/pkgconfig:$libraries/share/pkgconfig

rm -rf "$work/built" "$work/repaired"
python -m build --no-isolation --sdist --wheel --outdir "$work/built" \
    -Cbuild-dir="$work/cmake" -Ccmake.define.CMAKE_PREFIX_PATH="$libraries" \
    -Ccmake.define.CMAKE_BUILD_RPATH="$libraries/lib" \
    -Ccmake.define.CLSERVE_BUNDLED_CLBLAST="$libraries/lib/libclblast.so.1"
AUDITWHEEL_LD_LIBRARY_PATH=$libraries/lib \
    auditwheel repair --plat manylinux_2_28_x86_64 --only-plat -w "$work/repaired" "$work"/built/*.whl

rm -f dist/clserve-*
mkdir -p dist
python "$here/finish.py" "$work"/repaired/*.whl "$libraries" dist
auditwheel show --json dist/clserve-*.whl | grep '"overall_tag": "manylinux_2_\(17\|2[0-8]\)_'
mv "$work"/built/*.tar.gz dist
ls -l dist/clserve-*
