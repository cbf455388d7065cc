# shellcheck shell=bash
# The reference MCP server.

everything_version=2026.8.31
everything_rig=$RIGS/mcp-everything-$everything_version
export IRONHAND_MCP_EVERYTHING=$everything_rig/node_modules/@modelcontextprotocol/server-everything/dist/index.js
if [ ! -f "$IRONHAND_MCP_EVERYTHING" ]; then
    npm install --prefix "$everything_rig" --ignore-scripts --no-audit --no-fund --loglevel=error \
        "@modelcontextprotocol/server-everything@$everything_version"
fi
