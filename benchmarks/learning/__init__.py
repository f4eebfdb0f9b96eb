"""A benchmark of learning from thumbs, beside plain examples and DSPy's optimisers."""
