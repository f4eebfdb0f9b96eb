"""axcrew-tui, the debugger for agent crews."""

__version__ = "0.1.0"
