"""The MCP server, which exposes the device as tools for a client's model."""
