# shellcheck shell=bash
# The tests start servers with the system's Python and OpenSSL, and run an example, which `--tests` does not build.
install_packages openssl python3
cargo build --locked --example repair_scraper
