# shellcheck shell=bash
# Set-up that the scripts in this folder share.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=$root/build/venv

# Compiling OpenCL kernels is slow, so all the processes that a script starts share what was compiled.
export POCL_CACHE_DIR=${POCL_CACHE_DIR:-$root/build/cache/pocl}
export TREFOIL_CACHE_DIR=${TREFOIL_CACHE_DIR:-$root/build/cache/trefoil}
# With paths relative to the checkout, a build in a copy of it, such as pip's, finds what this one has compiled.
export CCACHE_BASEDIR=$root

# step TITLE COMMAND...
step() {
  local title=$1 start=$SECONDS
  shift
  echo "== $title"
  "$@"
  echo "== $title: done in $((SECONDS - start)) s"
}

# need_packages DEBIAN_PACKAGE...
need_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "This is not Debian. Going on as if these were installed: $*" >&2
    return
  fi
  local package missing=() as_root=(env DEBIAN_FRONTEND=noninteractive)
  for package; do
    [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  ((EUID == 0)) || as_root=(sudo "${as_root[@]}")
  echo "Installing ${missing[*]}"
  "${as_root[@]}" apt-get -qq update
  "${as_root[@]}" apt-get -qq install --yes --no-install-recommends "${missing[@]}"
}

need_python_tools() {
  cmp --silent "$root/requirements-dev.txt" "$venv/installed.txt" && return
  need_packages python3 python3-venv
  python3 -m venv "$venv"
  "$venv/bin/pip" install --quiet --disable-pip-version-check --requirement "$root/requirements-dev.txt"
  cp "$root/requirements-dev.txt" "$venv/installed.txt"
}

# configure PRESET
configure() {
  need_packages ccache cmake g++ ninja-build libbenchmark-dev libcli11-dev libflatbuffers-dev libgmock-dev \
    libgtest-dev libprotozero-dev libsndfile1-dev libstb-dev nlohmann-json3-dev opencl-c-headers
  if [[ $1 == aarch64* ]]; then
    need_packages clang-19 lld-19 g++-aarch64-linux-gnu qemu-user
  elif [[ $1 == armv7* ]]; then
    need_packages clang-19 lld-19 g++-arm-linux-gnueabihf qemu-user
  else
    [[ $1 != fuzz ]] || need_packages clang libclang-rt-dev
    # PoCL runs OpenCL on the CPU, so that there is a device even without a GPU.
    need_packages ocl-icd-libopencl1 pocl-opencl-icd libclblast1
  fi
  cmake -S "$root" --preset "$1" --log-level=WARNING >/dev/null
}

# build PRESET [TARGET]
build() {
  configure "$1"
  cmake --build "$root/build/$1" --parallel "$(nproc)" --target "${2:-all}"
}
