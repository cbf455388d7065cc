# shellcheck shell=bash
# A real terminal for the interface's tests.

install_packages tmux
