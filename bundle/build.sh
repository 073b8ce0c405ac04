#!/usr/bin/env bash
# Makes build/dist with conda-forge's compiler and libraries, which are built for an old glibc.
# With the argument `wheel`, also makes build/wheel from that. Run it through ./dev.
set -euo pipefail

mkdir -p .venv
home=$(readlink -f .venv)/dist # conda writes this path into what it installs
prefix=$home/env record=$home/packages.installed objects=build/bundle

if ! cmp -s bundle/packages.txt "$record"; then
    echo "dev: installing bundle/packages.txt from conda-forge in .venv/dist" >&2
    rm -rf "$prefix"
    # The licences are only in the package cache, so it is one that nobody else clears.
    CONDA_PKGS_DIRS=$home/packages CONDA_PINNED_PACKAGES='icu<0' \
        micromamba create --quiet --yes --no-pyc --prefix "$prefix" --channel conda-forge \
        --file bundle/packages.txt
    cp bundle/packages.txt "$record"
fi

# Nothing of this machine may get in, such as its headers or -march=native.
unset CFLAGS CPPFLAGS LDFLAGS CPATH C_INCLUDE_PATH LIBRARY_PATH PKG_CONFIG_PATH
export CC=$prefix/bin/x86_64-conda-linux-gnu-gcc PKG_CONFIG_LIBDIR=$prefix/lib/pkgconfig
if [[ ! $objects/build.ninja -nt $record || ! -d $objects/install ]]; then
    rm -rf $objects
    meson setup $objects -Dself_contained=true -Dfor_wheel=true >/dev/null ||
        { echo "dev: meson setup failed; see $objects/meson-logs" >&2 && exit 1; }
fi
ninja -C $objects >&2

archive=build/dist/besom-linux-x86_64.tar.gz
[[ $archive -nt $objects/besom && $archive -nt bundle/gather.py ]] ||
    "$prefix/bin/python" -I bundle/gather.py "$prefix" $objects build/dist

[[ ${1-} != wheel ]] ||
    .venv/bin/python -m bundle.make_wheel "$prefix" $objects build/dist build/wheel
