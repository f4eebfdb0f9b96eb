"""Reaching models: two transports, with prompts, retries, errors and cost written once above them."""
