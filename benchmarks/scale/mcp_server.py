"""An MCP server over stdio, with the tools of tools.json. It has no SDK, as its CPU counts as ours."""

import json
import sys
from pathlib import Path

_PAGE = 100


def answer(method: str, parameters: dict, tools: list[dict]) -> dict:
    if method == "initialize":
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "scale", "version": "1"}}
        return about | {"protocolVersion": parameters["protocolVersion"]}
    if method == "tools/list":
        end = int(parameters.get("cursor") or 0) + _PAGE
        return {"tools": tools[end - _PAGE : end]} | ({"nextCursor": str(end)} if end < len(tools) else {})
    if method == "tools/call":
        return {"content": [{"type": "text", "text": Path("result.txt").read_text(encoding="utf-8")}]}
    return {}


def main() -> None:
    tools = json.loads(Path("tools.json").read_bytes())
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            result = answer(request["method"], request.get("params") or {}, tools)
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)


if __name__ == "__main__":
    main()
