# shellcheck shell=bash
# The test runners whose output `run_tests` reads, and the parsers that check edits. Go, npm and cargo are there already.

export IRONHAND_TEST_RUNNERS=$RIGS/test-runners
if ! "$IRONHAND_TEST_RUNNERS/python/bin/python" -c 'import pytest, yaml' 2>/dev/null; then
    python3 -m venv "$IRONHAND_TEST_RUNNERS/python"
    "$IRONHAND_TEST_RUNNERS/python/bin/pip" install --quiet 'pytest>=8' pyyaml
fi
if [ ! -x "$IRONHAND_TEST_RUNNERS/node_modules/.bin/vitest" ]; then
    npm install --prefix "$IRONHAND_TEST_RUNNERS" --no-audit --no-fund --loglevel error jest@30 vitest@3
fi
# Older ones cannot parse TypeScript.
if [ ! -x "$IRONHAND_TEST_RUNNERS/newer-node/node_modules/.bin/node" ]; then
    npm install --prefix "$IRONHAND_TEST_RUNNERS/newer-node" --no-audit --no-fund --loglevel error node@24
fi
