"""The proxies that are measured, each as a process before the scripted provider."""

import json
import signal
import socket
import time
from contextlib import chdir, closing
from pathlib import Path

from axcrew_tui.engine.core.tree import StepNode
from axcrew_tui.engine.history.store import Store
from benchmarks.attach.program import KEY, MODEL
from benchmarks.engine.environments import Environment
from benchmarks.engine.peers import OURS, Client
from benchmarks.engine.processes import Process

CLIENTS = {
    client.name: client
    for client in (
        OURS,
        Client("litellm-proxy", "LiteLLM's proxy", "", "litellm", "[proxy]>=1.108,<2"),
        Client("mitmproxy", "mitmproxy", "", "mitmproxy", ">=12.3,<13", python="3.12"),
    )
}


class Attached(Process):
    """A process whose model calls go to the provider."""

    def __init__(self, home: Path, provider: str) -> None:
        super().__init__(home)
        self._variables["OPENAI_BASE_URL"] = f"{provider}/v1"

    def steps(self) -> list[StepNode]:
        """Of the last task in its history."""
        with chdir(self.home), closing(Store(self.home / "history.sqlite")) as store:
            return store.recording("last").steps.runs


class Proxy(Attached):
    def __init__(self, environment: Environment, home: Path, provider: str) -> None:
        super().__init__(home, provider)
        self.client, programs = environment.client, environment.folder / "bin"
        if self.client is OURS:
            self._process = self._spawn([str(programs / "axcrew-tui"), "attach", "--headless"])
            with self._bounded():
                self.url = self._printed_address()
            return
        port = _free_port()
        self.url = f"http://127.0.0.1:{port}/v1"
        if self.client.name == "mitmproxy":
            options = f"-q -w flows --mode reverse:{provider} --listen-host 127.0.0.1 -p {port}"
            command = [str(programs / "mitmdump"), *options.split()]
        else:
            model = {"model": f"openai/{MODEL}", "api_base": f"{provider}/v1", "api_key": KEY}
            settings = {
                "model_list": [{"model_name": MODEL, "litellm_params": model}],
                "general_settings": {"master_key": KEY},
            }
            (home / "config.yaml").write_text(json.dumps(settings))
            options = f"--config config.yaml --telemetry False --host 127.0.0.1 --port {port}"
            command = [str(programs / "litellm"), *options.split()]
        self._process = self._spawn(["sh", "-c", 'exec "$@" >&2', "sh", *command])  # no pipe to fill
        with self._bounded():
            self._await_port(port)

    @property
    def cpu(self) -> float:
        """Seconds so far, of all its threads."""
        fields = Path(f"/proc/{self._process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / 100

    @property
    def peak_memory(self) -> int:
        status = Path(f"/proc/{self._process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024

    def stop(self) -> None:
        """It writes all that it has, and ends."""
        self._process.send_signal(signal.SIGTERM)
        with self._bounded():
            self._process.wait()

    def _printed_address(self) -> str:
        for line in self._process.stdout:
            if line.startswith("export OPENAI_BASE_URL="):
                return line.partition("=")[2].strip()
        raise self._ended()

    def _await_port(self, port: int) -> None:
        while self._process.poll() is None:
            with socket.socket() as probe:
                if not probe.connect_ex(("127.0.0.1", port)):
                    return
            time.sleep(0.1)
        raise self._ended()


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]
