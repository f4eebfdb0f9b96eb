"""A benchmark of everyday jobs, for a small local model. The jobs are model-written."""
