# A tag such as v0.1.0 makes a draft release with the archives, the wheels and a Homebrew formula.
name: Release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read

jobs:
  linux:
    strategy:
      matrix:
        # The oldest that there are, since a binary needs the C library that it was built with.
        runner: [ubuntu-22.04, ubuntu-22.04-arm]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with: {node-version: 22}
      - run: rustup default 1.95 && sudo apt-get update && sudo apt-get install -y bubblewrap python3-venv
      - run: scripts/test-install
      - uses: actions/upload-artifact@v4
        with: {name: "${{ matrix.runner }}", path: target/dist}

  macos:
    needs: linux
    runs-on: macos-14
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with: {node-version: 22}
      - uses: actions/download-artifact@v4
        with: {path: linux, merge-multiple: true}
      - run: rustup default 1.95
      - name: Take Linux's executors along, for Docker
        run: |
          mkdir executors
          for archive in linux/*.tar.gz; do tar -xzf "$archive" -C executors --strip-components 2 '*/bin/ironhand-executor-*'; done
      - run: EXECUTORS=executors scripts/package && pipx run maturin build --release --locked --out target/dist
      - uses: actions/upload-artifact@v4
        with: {name: macos, path: target/dist}

  release:
    needs: [linux, macos]
    # Linux is released even if macOS fails.
    if: ${{ !cancelled() && needs.linux.result == 'success' }}
    runs-on: ubuntu-22.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with: {path: dist, merge-multiple: true}
      - run: scripts/formula dist "$GITHUB_REPOSITORY" "${GITHUB_REF_NAME#v}" > dist/ironhand.rb
      - run: cd dist && sha256sum -- * > ../SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --draft --generate-notes dist/* SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
