"""Reaching models: a direct transport and litellm, with prompts, retries, errors and cost written once above them."""
