"""The crew file: reading it, checking it and finding it."""
