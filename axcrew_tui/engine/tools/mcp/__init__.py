"""The MCP client. Only `link`, and what it imports, loads the SDK, and only once a server starts."""

from axcrew_tui.engine.tools.mcp.connection import McpConnection
from axcrew_tui.engine.tools.mcp.servers import McpServers

__all__ = ["McpConnection", "McpServers"]
