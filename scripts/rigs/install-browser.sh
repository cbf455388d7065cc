# shellcheck shell=bash
# The browser's tests start a dev server with the system's Python, and run an example, which `--tests` does not build.
install_packages python3
cargo build --locked --package ironhand-sdk --example repair_scraper
