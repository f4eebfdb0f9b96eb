"""The ways in which a provider fails, each with the kind and the words of the error if it goes on failing."""

from tests.support.provider import Reply, call

PAGE = "<!DOCTYPE html><html><title>Sign in</title></html>"
FAULTS = {
    "429": (Reply("Slow down", status=429, headers={"Retry-After": "0"}), "rate_limit", "rate limited"),
    "503": (Reply("Down", status=503), "provider", "HTTP 503"),
    "401": (Reply("Bad key", status=401), "auth", "refused access"),
    "404": (Reply("No such model", status=404), "model_not_found", "does not serve"),
    "silent": (Reply("Half", delay=60), "timeout", "silent for"),
    "stall": (Reply("Half", cut="stall"), "timeout", "silent for"),
    "drop": (Reply("Half", cut="drop"), "connection", "before the reply was whole"),
    "end": (Reply("Half", cut="end"), "connection", "before the reply was whole"),
    "error": (Reply("Half", cut="error"), "provider", "Overloaded"),
    "page": (Reply(raw=PAGE, headers={"Content-Type": "text/html"}), "connection", "web page (Sign in)"),
    "gateway": (Reply(raw=PAGE, status=502), "provider", "web page (Sign in)"),
    "empty": (Reply(""), "invalid_reply", "empty"),
    "filtered": (Reply("Half", finish="content_filter"), "refused", "content filter"),
    "length": (Reply("Half", finish="length"), "truncated", "cut off"),
    "malformed": (Reply(calls=[("Calculate", '{"expression": ')]), "limit", "maxSteps"),
    "forever": (call("Calculate", expression="1+1"), "limit", "kept repeating"),
}
