# shellcheck shell=bash
# What the test scripts share.

# Downloads and builds are kept here from one run to the next.
RIGS=${IRONHAND_RIGS:-${XDG_CACHE_HOME:-$HOME/.cache}/ironhand-rigs}
mkdir -p "$RIGS"

# Installs those of the named Debian packages that are missing.
install_packages() {
    local missing=() package
    for package in "$@"; do
        dpkg-query --show --showformat '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
    done
    if [ ${#missing[@]} -gt 0 ]; then
        apt-get update -qq
        DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
    fi
}

# Makes a Python 3.12 environment in a folder, and has uv install the rest of the arguments there. It needs micromamba.
modern_environment() {
    local python=$RIGS/python3.12
    [ -x "$python/bin/uv" ] || micromamba create -q -y -p "$python" -c conda-forge python=3.12 uv
    [ -x "$1/bin/python" ] || "$python/bin/uv" venv -q --clear --python "$python/bin/python" "$1"
    "$python/bin/uv" pip install -q --python "$1" "${@:2}"
}
