"""A relay between a peer and the model's server, which keeps each reply on disk and counts its tokens."""

import hashlib
import json
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import httpx

from benchmarks.learning.scoring import PATIENCE, log

PHASES = ("learning", "test")


class Relay(HTTPServer):
    """Serves URL/PHASE/chat/completions. A request counts once in a phase, whether this run paid for it or
    an earlier one did. A repeat is free, as it is with DSPy's own cache."""

    def __init__(self, url: str, key: str, cache: Path) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        cache.mkdir(parents=True, exist_ok=True)
        self._upstream, self._key, self._cache = url, key, cache
        self._usages: dict[str, dict[Path, dict]] = {phase: {} for phase in PHASES}
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.fault = ""  # a failure of the server, which an optimiser would take for a wrong answer

    def __enter__(self) -> "Relay":
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def tokens(self) -> dict[str, dict]:
        totals = {phase: Counter() for phase in PHASES}
        for phase, usages in self._usages.items():
            for usage in usages.values():
                totals[phase].update(
                    calls=1, prompt=usage["prompt_tokens"], completion=usage["completion_tokens"]
                )
        return totals

    def answer(self, phase: str, request: dict) -> tuple[int, str]:
        file = self._cache / f"{hashlib.sha256(json.dumps(request).encode()).hexdigest()}.json"
        if not file.exists():
            status, text = self._ask(request)
            if status != 200:
                if "exceed_context_size" not in text:  # a prompt that is too long is the peer's own doing
                    self.fault = f"{status} {text}"
                return status, text
            draft = file.with_suffix(".part")
            draft.write_text(json.dumps({"request": request, "reply": json.loads(text)}), encoding="utf-8")
            draft.replace(file)
        reply = json.loads(file.read_text(encoding="utf-8"))["reply"]
        usage = self._usages[phase][file] = reply["usage"]
        log(f"  {phase}: {usage['prompt_tokens']} + {usage['completion_tokens']} tokens")
        return 200, json.dumps(reply)

    def _ask(self, request: dict) -> tuple[int, str]:
        try:
            response = httpx.post(
                f"{self._upstream}/chat/completions",
                json=request,
                headers={"Authorization": f"Bearer {self._key}"},
                timeout=PATIENCE,
                trust_env=False,
            )
        except httpx.HTTPError as error:
            return 502, repr(error)
        return response.status_code, response.text


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status, text = self.server.answer(self.path.split("/")[1], request)
        body = text.encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass
