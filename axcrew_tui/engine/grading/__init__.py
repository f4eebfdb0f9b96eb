"""Deciding whether an answer is right: by comparing it, or by asking a model."""
