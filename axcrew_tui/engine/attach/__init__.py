"""Programs written in other frameworks, recorded and debugged through their model calls."""
