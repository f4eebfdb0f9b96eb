"""Breakpoints, forks and replays. Each is a hook at the gate."""
