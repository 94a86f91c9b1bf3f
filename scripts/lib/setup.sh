# shellcheck shell=bash
# Sourced by the scripts: goes to the project's root, and installs what a fresh Debian 12 lacks.

cd "$(dirname "${BASH_SOURCE[0]}")/../.." || exit 1

# Runs apt-get only if one of the named packages is missing.
install_packages() {
  local package missing=() as_root=()
  if ! command -v apt-get >/dev/null; then
    echo "Not a Debian system; make sure that you have the equivalents of: $*" >&2
    return
  fi
  for package in "$@"; do
    dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null | grep -qx installed || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  ((EUID == 0)) || as_root=(sudo)
  echo "Installing ${missing[*]}" >&2
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# Debian 12's own g++ and cmake are too old, so they are never installed. CMake checks both versions.
install_build_packages() {
  if ! command -v cmake >/dev/null || ! command -v "${CXX:-c++}" >/dev/null; then
    echo "rdbkit requires GCC 16 and CMake 4.4 in PATH; see docs/install.md." >&2
    return 1
  fi
  install_packages ninja-build pkg-config ccache libcctz-dev libcli11-dev libcpp-httplib-dev \
    libcurl4-openssl-dev libdragonbox-dev libexpat1-dev libfmt-dev libisal-dev libmariadb-dev libpcre2-dev \
    libpq-dev libsimdjson-dev libsqlite3-dev libssl-dev libxxhash-dev libyaml-cpp-dev libzstd-dev \
    nlohmann-json3-dev
}

# configure_preset PRESET [CMAKE_OPTION...]
configure_preset() {
  install_build_packages
  cmake --log-level=WARNING --preset "$@"
}

# build_preset PRESET [CMAKE_OPTION...]
build_preset() {
  configure_preset "$@"
  cmake --build --preset "$1" --parallel "$(nproc)"
}

# Each server of the test matrix has a folder here, with its programs in bin/.
export RDBKIT_SERVERS=${RDBKIT_SERVERS:-${XDG_CACHE_HOME:-$HOME/.cache}/rdbkit/servers}

# Debian's redis-check-rdb is its server under another name. The redis-server package would start a service.
install_debian_server() {
  install_packages redis-tools
  mkdir -p "$RDBKIT_SERVERS/redis-7.0/bin"
  ln -sf "$(command -v redis-check-rdb)" "$RDBKIT_SERVERS/redis-7.0/bin/redis-server"
}

install_server_matrix() {
  local server folder
  install_debian_server
  if ! command -v micromamba >/dev/null; then
    echo "Without micromamba, the tests of the other six servers and of S3 are skipped." >&2
    return
  fi
  for server in redis-6.2.6 redis-7.2.11 redis-7.4.7 redis-8.6.2 redis-8.8.0 valkey-9.1.0; do
    folder=$RDBKIT_SERVERS/${server%.*}
    [[ -x $folder/bin/${server%-*}-server ]] && continue
    echo "Installing $server" >&2
    rm -rf "$folder"
    micromamba create -q -y -p "$folder" --override-channels -c conda-forge "${server/-/-server=}" >/dev/null
  done
  [[ -x $RDBKIT_SERVERS/minio/bin/minio ]] ||
    micromamba create -q -y -p "$RDBKIT_SERVERS/minio" --override-channels -c conda-forge minio-server >/dev/null
}
