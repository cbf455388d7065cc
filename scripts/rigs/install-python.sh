# shellcheck shell=bash
# Two Python environments that can plot: one with a Jupyter kernel, and one without.

export JUPYTER_VENV=$RIGS/jupyter MATPLOTLIB_VENV=$RIGS/matplotlib

make_environment() {
    [ -e "$1/complete" ] || { /usr/bin/python3 -m venv "$1" && "$1/bin/pip" install -q "${@:2}" && touch "$1/complete"; }
}

make_environment "$JUPYTER_VENV" ipykernel matplotlib
make_environment "$MATPLOTLIB_VENV" matplotlib
