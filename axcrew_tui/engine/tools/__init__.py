"""What a model can call. A function, a sub-agent and an MCP tool are all a Tool."""
