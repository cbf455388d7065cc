//! MCP servers, from the command line.
