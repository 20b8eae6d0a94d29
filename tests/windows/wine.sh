#!/usr/bin/env bash
# Runs its arguments with Windows' Python under Wine, with this checkout installed from a wheel.
set -euo pipefail
cd "$(dirname "$0")/../.."
home=$PWD/.venv-wine

for program in wine x86_64-w64-mingw32-gcc micromamba uv; do
    command -v "$program" >/dev/null && continue
    echo "$program is missing. This needs Debian's wine, wine64 and gcc-mingw-w64-x86-64-win32, micromamba and uv." >&2
    exit 2
done

if [[ ! -e $home/python/bcryptprimitives.dll ]]; then
    micromamba create --yes --quiet --prefix "$home/python" --channel conda-forge --platform win-64 python=3.11
    # It holds only pip, laid out as on Linux, and Wine would take it for Lib.
    rm -rf "$home/python/lib"
    # Extensions written in Rust ask this library for random bytes, and Wine 8 lacks it.
    x86_64-w64-mingw32-gcc -shared -x c - -o "$home/python/bcryptprimitives.dll" -ladvapi32 <<'C'
#include <windows.h>
BOOLEAN NTAPI SystemFunction036(PVOID, ULONG);
__declspec(dllexport) BOOL WINAPI ProcessPrng(PBYTE data, SIZE_T size) { return SystemFunction036(data, size); }
C
fi
uv pip install --quiet --compile-bytecode --target "$home/python/Lib/site-packages" --python .venv \
    --python-platform x86_64-pc-windows-msvc --python-version 3.11 \
    --constraint requirements.lock --reinstall-package lakemill .

export WINEPREFIX=$home/prefix WINEDEBUG=-all WINEDLLOVERRIDES="ucrtbase=n,b;mscoree,mshtml=" LANG=C.UTF-8
export WINEPATH="Z:$home/python;Z:$home/python/Library/bin"
unset PYTHONUTF8 PYTHONIOENCODING
if [[ ! -d $WINEPREFIX ]]; then
    wine winecfg /v win10
fi
# Python cannot start on a standard stream that is a file of Wine's host, so each is a pipe.
: | wine "$home/python/python.exe" "$@" 2>&1 | cat
