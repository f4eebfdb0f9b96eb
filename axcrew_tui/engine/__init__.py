"""The headless engine: it runs crews and reports all that happens as events."""
