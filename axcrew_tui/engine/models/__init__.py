"""Reaching models: two thin transports, with prompts, retries, errors and cost written once above them."""
