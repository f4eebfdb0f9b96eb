"""Breakpoints, forks and replays. Each is a checkpoint at the gate."""
