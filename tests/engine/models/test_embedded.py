"""The embedded model, on a tiny random SmolLM3 from a hub on loopback: really converted, really served."""

import asyncio
import hashlib
import http.client
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

import gguf
import pytest

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.models import embedded
from axcrew_tui.engine.models.embedded import child, servers
from axcrew_tui.engine.models.embedded.locations import find_gguf
from axcrew_tui.engine.models.embedded.worker import convert
from tests.support.tiny_model import (
    CONTEXT,
    HEADS,
    WEIGHTS,
    WIDTH,
    tiny_repository,
    tiny_weights,
    write_sources,
)
from tests.support.waiting import until

pytestmark = pytest.mark.skipif(not embedded.is_supported(), reason="no xllamacpp wheel for this platform")
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals")

TINY = "acme/tiny"


class Hub(ThreadingHTTPServer):
    """Serves `repositories`. `stall_at` holds a large file's download at that byte until `release` is set."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), HubHandler)
        self.repositories = {TINY: tiny_repository()}
        self.requests, self.downloads = [], []
        self.stall_at, self.release = None, threading.Event()
        self.claimed_size, self.corrupts, self.ignores_range, self.drops = None, False, False, False

    def starts_of(self, name):
        return [start for file, start in self.downloads if file == name]

    def handle_error(self, request, client_address):
        """Killed clients are the point of these tests."""


class HubHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub = self.server
        hub.requests.append((self.path, self.headers["User-Agent"]))
        owner, name, *rest = urlsplit(self.path).path.removeprefix("/api/models").strip("/").split("/", 4)
        files = hub.repositories.get(f"{owner}/{name}")
        if files is None:
            self.reply(401, {"X-Error-Code": "GatedRepo" if name == "gated" else "RepoNotFound"})
        elif rest:
            self.send_file(rest[2], files[rest[2]])
        else:
            info = {"id": name, "sha": "c" * 40, "siblings": [{"rfilename": file} for file in files]}
            self.reply(200, {})
            self.wfile.write(json.dumps(info).encode())

    do_HEAD = do_GET

    def send_file(self, name, content):
        hub, is_small = self.server, name.endswith(".json")
        if self.command == "HEAD":
            git_blob = b"blob %d\0" % len(content) + content
            digest = hashlib.sha1(git_blob) if is_small else hashlib.sha256(content)
            size = len(content) if is_small else hub.claimed_size or len(content)
            self.reply(200, {"ETag": f'"{digest.hexdigest()}"', "Content-Length": size})
            return
        start = 0 if hub.ignores_range else int(self.headers.get("Range", "bytes=0-")[6:-1])
        hub.downloads.append((name, start))
        if hub.corrupts and not is_small:
            content = content[:-1] + bytes([content[-1] ^ 1])
        extent = {"Content-Range": f"bytes {start}-{len(content) - 1}/{len(content)}"} if start else {}
        self.reply(206 if start else 200, extent | {"Content-Length": len(content) - start})
        if not is_small and hub.stall_at and not start:
            start, hub.stall_at = hub.stall_at, None
            self.wfile.write(content[:start])
            if hub.drops:
                return
            hub.release.wait()
        self.wfile.write(content[start:])

    def reply(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()

    def log_message(self, *_):
        """Keeps standard error empty, which a test checks."""


@pytest.fixture(autouse=True)
def hub(monkeypatch, tmp_path):
    with Hub() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
        monkeypatch.setenv("AXCREW_HOME", str(tmp_path / "home"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        for name in ("HF_TOKEN", "HF_HUB_OFFLINE"):
            monkeypatch.delenv(name, raising=False)
        yield server
        embedded.stop()
        server.release.set()
        server.shutdown()


def ignore(*_):
    """A progress callback for tests that do not look at progress."""


@pytest.fixture
def model_file(tmp_path):
    convert.convert(write_sources(tmp_path, tiny_repository()), tmp_path / "tiny.gguf", ignore)
    return str(tmp_path / "tiny.gguf")


def request(server, path, body=None, headers=None):
    connection = http.client.HTTPConnection(urlsplit(server.url).netloc, timeout=30)
    headers = {"Authorization": f"Bearer {server.key}"} | (headers or {})
    connection.request("POST" if body else "GET", path, body and json.dumps(body), headers)
    response = connection.getresponse()
    response.text = response.read().decode()
    connection.close()
    return response


def prompt_of(server, messages, **options):
    return json.loads(request(server, "/apply-template", {"messages": messages, **options}).text)["prompt"]


def is_listening(url):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", urlsplit(url).port)) == 0


async def failure_of(call):
    with pytest.raises(CrewError) as caught:
        await call
    failure = caught.value.failure
    assert failure.kind == "setup"
    assert failure.hint
    return str(failure)


def start_python(code, **options):
    prelude = "import asyncio, time\nfrom axcrew_tui.engine.models import embedded\n"
    return subprocess.Popen(
        [sys.executable, "-c", prelude + code], stdout=subprocess.PIPE, text=True, **options
    )


STALL = 1 << 19


def has_stalled(tmp_path):
    return any(file.stat().st_size == STALL for file in (tmp_path / "home").rglob("downloads/*"))


async def interrupt_install(hub, tmp_path):
    hub.stall_at = STALL
    task = asyncio.create_task(embedded.install(TINY, ignore))
    await until(lambda: has_stalled(tmp_path))
    task.cancel()
    await asyncio.wait([task], timeout=2)
    assert task.cancelled()
    assert not embedded.is_ready(TINY)


# Installing


def test_importing_loads_nothing_heavy():
    heavy = "{'huggingface_hub', 'numpy', 'gguf', 'xllamacpp', 'filelock'}"
    code = f"import sys; embedded.is_supported(); print({heavy} & set(sys.modules))"
    assert start_python(code).communicate()[0] == "set()\n"


async def test_planning_the_default_model_contacts_nothing(hub, tmp_path):
    plan = await embedded.plan_download(embedded.DEFAULT_MODEL)
    assert (plan.fetch_bytes, plan.keep_bytes) == (
        embedded.DEFAULT_DOWNLOAD_BYTES,
        embedded.DEFAULT_KEEP_BYTES,
    )
    assert plan.folder.parent == tmp_path / "home" / "models"
    assert "not downloaded" in await failure_of(embedded.serve(embedded.DEFAULT_MODEL, ignore))
    assert hub.requests == []


async def test_an_install_is_quiet_and_keeps_only_a_model_that_answers(hub, capfd):
    plan = await embedded.plan_download(TINY)
    assert plan.fetch_bytes == sum(map(len, hub.repositories[TINY].values()))
    reports, started = [], time.monotonic()
    await embedded.install(TINY, lambda *_: reports.append(threading.current_thread()))
    assert set(reports) == {threading.current_thread()}
    assert len(reports) <= 10 * (time.monotonic() - started) + 1

    [kept] = [file for file in plan.folder.rglob("*") if file.is_file()]
    assert kept == find_gguf(TINY)
    assert kept.stat().st_size == pytest.approx(plan.keep_bytes, rel=0.05)
    assert not [agent for _, agent in hub.requests if "agent/" in agent or "torch" in agent]

    hub.requests.clear()
    await embedded.install(TINY, ignore)
    assert (await embedded.plan_download(TINY)).fetch_bytes == 0
    server = await embedded.serve(TINY, ignore)
    assert server.context_tokens == CONTEXT
    body = {"messages": [{"role": "user", "content": "Hi"}], "grammar": 'root ::= "ok"'}
    reply = json.loads(request(server, "/v1/chat/completions", body).text)
    assert reply["choices"][0]["message"]["content"] == "ok"
    assert hub.requests == []
    assert capfd.readouterr() == ("", "")


async def test_a_cancelled_download_continues_from_its_last_byte(hub, tmp_path):
    await interrupt_install(hub, tmp_path)
    assert (await embedded.plan_download(TINY)).fetch_bytes == len(hub.repositories[TINY][WEIGHTS]) - STALL
    await embedded.install(TINY, ignore)
    assert hub.starts_of(WEIGHTS) == [0, STALL]
    assert hub.starts_of("tokenizer.json") == [0]
    assert embedded.is_ready(TINY)


async def test_a_download_continues_after_the_app_is_killed(hub, tmp_path):
    hub.stall_at = STALL
    with start_python(f"asyncio.run(embedded.install({TINY!r}, print))") as app:
        await until(lambda: has_stalled(tmp_path))
        app.kill()
    await asyncio.wait_for(embedded.install(TINY, ignore), 60)  # an orphan would still hold the lock
    assert hub.starts_of(WEIGHTS) == [0, STALL]
    assert embedded.is_ready(TINY)


async def test_a_dropped_connection_is_continued_at_once(hub):
    hub.stall_at, hub.drops = STALL, True
    await embedded.install(TINY, ignore)
    assert hub.starts_of(WEIGHTS) == [0, STALL]


@pytest.mark.parametrize(
    "change", [{"ignores_range": True}, {"repositories": {TINY: tiny_repository(seed=1)}}]
)
async def test_a_part_that_cannot_be_continued_is_replaced(hub, tmp_path, change):
    await interrupt_install(hub, tmp_path)
    vars(hub).update(change)
    await embedded.install(TINY, ignore)
    assert hub.starts_of(WEIGHTS) == [0, 0]
    assert embedded.is_ready(TINY)


async def test_two_installs_at_once_download_once(hub):
    hub.stall_at = STALL
    seen = []
    installs = asyncio.gather(
        *(embedded.install(TINY, lambda *report: seen.append(report)) for _ in range(2))
    )
    total = sum(map(len, hub.repositories[TINY].values()))
    await until(lambda: (f"Waiting for another download of {TINY}", 0, 0) in seen)
    await until(
        lambda: any(report[0] == f"Downloading {TINY}" and STALL < report[1] < total for report in seen)
    )
    hub.release.set()
    await installs
    assert hub.starts_of(WEIGHTS) == [0]
    assert embedded.is_ready(TINY)


async def test_sources_left_by_a_late_kill_are_removed(hub, model_file):
    folder = (await embedded.plan_download(embedded.DEFAULT_MODEL)).folder
    (folder / "work").mkdir(parents=True)
    (folder / "weights").mkdir()
    shutil.copy(model_file, folder / "weights")
    assert not embedded.is_ready(embedded.DEFAULT_MODEL)
    await embedded.install(embedded.DEFAULT_MODEL, ignore)
    assert not (folder / "work").exists()
    assert hub.requests == []


@pytest.mark.parametrize(
    ("suffix", "expected"),
    [
        ("", ["m-Q4_K_M.gguf"]),
        (":f16", ["m.F16.gguf"]),
        ("/m.BF16.gguf", ["m.BF16.gguf"]),
        (":Q8_0", ["big/m-Q8_0-00001-of-00002.gguf", "big/m-Q8_0-00002-of-00002.gguf"]),
    ],
)
async def test_a_repository_of_ggufs_gives_the_named_file(hub, suffix, expected):
    names = ["m-Q4_K_M.gguf", "m.BF16.gguf", "m.F16.gguf", "mmproj-F16.gguf", *expected]
    hub.repositories["acme/ready"] = {name: name.encode() for name in names}
    await embedded.install(f"acme/ready{suffix}", ignore)
    assert [name for name, _ in hub.downloads] == expected
    assert find_gguf(f"acme/ready{suffix}").read_text() == expected[0]


@pytest.mark.parametrize(
    ("model", "words"),
    [
        ("acme/unknown", "has no repository acme/unknown"),
        ("acme/gated", "is a gated repository. Accept its terms"),
        ("acme/other", "unsupported architecture (gpt2)"),
        ("acme/empty", "neither GGUF files nor safetensors"),
        ("acme/ready:Q2_K", "acme/ready/FILE: m-Q8_0.gguf"),
        ("folder/absent.gguf", "no model file at"),
        ("../../outside", "not the name of a local model"),
    ],
)
async def test_a_wrong_model_is_explained_before_any_weights_are_fetched(hub, model, words):
    hub.repositories["acme/other"] = tiny_repository(model_type="gpt2")
    hub.repositories |= {"acme/empty": {}, "acme/ready": {"m-Q8_0.gguf": b"GGUF"}}
    assert words in await failure_of(embedded.install(model, ignore))
    assert not embedded.is_ready(model)
    assert {name for name, _ in hub.downloads} <= {"config.json"}


async def test_too_little_disk_is_found_first(hub):
    hub.claimed_size = 10**16
    message = await failure_of(embedded.install(TINY, ignore))
    assert "needs 10,000,000.0 GB" in message
    assert "B free" in message
    assert hub.starts_of(WEIGHTS) == []


async def test_an_unreachable_hub_is_named(monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        endpoint = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        monkeypatch.setenv("HF_ENDPOINT", endpoint)
        assert f"{endpoint} cannot be reached" in await failure_of(embedded.plan_download(TINY))


async def test_a_corrupt_download_is_fetched_again(hub):
    hub.corrupts = True
    assert f"{WEIGHTS} is corrupt" in await failure_of(embedded.install(TINY, ignore))
    assert not embedded.is_ready(TINY)
    hub.corrupts = False
    await embedded.install(TINY, ignore)
    assert embedded.is_ready(TINY)


async def test_a_platform_without_the_wheel_is_told_the_way_out(monkeypatch):
    monkeypatch.setattr(child, "find_spec", lambda name: None)
    for call in (embedded.plan_download(TINY), embedded.install(TINY, ignore), embedded.serve(TINY, ignore)):
        assert "xllamacpp" in await failure_of(call)


# Converting


def test_conversion_keeps_the_values_and_interleaves_rotary_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(convert, "_PIECE_VALUES", 5000)
    convert.convert(write_sources(tmp_path, tiny_repository()), tmp_path / "out.gguf", ignore)
    tensors = gguf.GGUFReader(tmp_path / "out.gguf").tensors
    stored = {tensor.name: gguf.dequantize(tensor.data, tensor.tensor_type) for tensor in tensors}
    source, head = tiny_weights(300), WIDTH // HEADS
    assert len(stored) == len(source)
    assert stored["token_embd.weight"] == pytest.approx(source["model.embed_tokens.weight"], abs=0.005)
    rows = [row // head * head + row % head // 2 + row % 2 * head // 2 for row in range(WIDTH)]
    expected = source["model.layers.1.self_attn.q_proj.weight"][rows]
    assert stored["blk.1.attn_q.weight"] == pytest.approx(expected, abs=0.05)


@pytest.mark.parametrize("share", [0.001, 0.31, 0.77, 1])
def test_conversion_continues_from_any_byte(tmp_path, model_file, share):
    whole, target = Path(model_file).read_bytes(), tmp_path / "cut.gguf"
    cut = int(len(whole) * share)
    target.write_bytes(whole[:cut])
    redone = []
    convert.convert(write_sources(tmp_path, tiny_repository()), target, lambda done, _: redone.append(done))
    assert target.read_bytes() == whole
    assert all(done > cut for done in redone)


def test_conversion_never_continues_the_output_of_other_weights(tmp_path, model_file):
    other = write_sources(tmp_path, tiny_repository(seed=1))
    convert.convert(other, tmp_path / "fresh.gguf", ignore)
    convert.convert(other, Path(model_file), ignore)
    assert Path(model_file).read_bytes() == (tmp_path / "fresh.gguf").read_bytes()


@pytest.mark.parametrize("length", [5, 100_000, -2])
def test_truncated_weights_are_called_corrupt(tmp_path, length):
    files = tiny_repository()
    files[WEIGHTS] = files[WEIGHTS][:length]
    with pytest.raises(CrewError, match="corrupt"):
        convert.convert(write_sources(tmp_path, files), tmp_path / "out.gguf", ignore)


# Serving


async def test_the_server_is_private(model_file):
    server = await embedded.serve(model_file, ignore)
    assert server.url.startswith("http://127.0.0.1:")
    assert server.url.endswith("/v1")
    body = {"messages": [{"role": "user", "content": "Hi"}]}
    assert request(server, "/v1/chat/completions", body, {"Authorization": "Bearer wrong"}).status == 401
    assert request(server, "/").status == 404
    allowed = request(server, "/health", None, {"Origin": "http://localhost"}).headers
    assert allowed["Access-Control-Allow-Origin"] not in ("*", "http://localhost")


async def test_a_prompt_beyond_the_context_is_refused_not_cut(model_file):
    server = await embedded.serve(model_file, ignore)
    body = {"messages": [{"role": "user", "content": "x" * server.context_tokens}], "stream": True}
    response = request(server, "/v1/chat/completions", body)
    assert (response.status, json.loads(response.text)["error"]["type"]) == (400, "exceed_context_size_error")


def test_one_server_is_shared_across_callers_and_event_loops(model_file):
    async def crowd():
        leaver, *stayers = [asyncio.create_task(embedded.serve(model_file, ignore)) for _ in range(3)]
        await asyncio.sleep(0)
        leaver.cancel()
        return await asyncio.gather(*stayers)

    first, second = asyncio.run(crowd())
    assert first == second == asyncio.run(embedded.serve(model_file, ignore))
    embedded.stop()
    assert not is_listening(first.url)


async def test_a_dead_server_is_started_again(model_file):
    first = await embedded.serve(model_file, ignore)
    servers._children[Path(model_file)].end()
    second = await embedded.serve(model_file, ignore)
    assert second.key != first.key
    assert request(second, "/health").status == 200


@posix_only
async def test_the_server_survives_ctrl_c_but_not_its_parent(model_file):
    code = f"""
server = asyncio.run(embedded.serve({model_file!r}, lambda *_: None))
import signal
signal.signal(signal.SIGINT, lambda *_: print("interrupted", flush=True))
(child,) = embedded.servers._children.values()
print(server.url, child._process.pid, flush=True)
time.sleep(60)
"""
    with start_python(code, start_new_session=True) as app:
        url, server = app.stdout.readline().split()
        os.killpg(app.pid, signal.SIGINT)
        assert app.stdout.readline() == "interrupted\n"
        assert os.getpgid(int(server)) != app.pid  # so no signal is still on its way to it
        assert is_listening(url)
        app.kill()
    await until(lambda: not is_listening(url))


async def test_the_users_folder_is_never_imported_from(model_file, tmp_path, monkeypatch):
    (tmp_path / "xllamacpp.py").write_text("raise SystemExit('imported from the current folder')")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", ".")
    assert request(await embedded.serve("tiny.gguf", ignore), "/health").status == 200


@pytest.mark.parametrize(
    ("length", "words"), [(2, "not a GGUF file"), (100_000, "not within the file bounds")]
)
async def test_a_corrupt_model_is_explained(model_file, length, words):
    os.truncate(model_file, length)
    assert words in await failure_of(embedded.serve(model_file, ignore))


@pytest.mark.skipif(sys.platform != "linux", reason="affinity and cgroups are Linux's")
@pytest.mark.parametrize(
    ("cpus", "groups", "files", "threads"),
    [
        (64, "0::/", {"cpu.max": "max 100000"}, 8),
        (3, "0::/", {"cpu.max": "600000 100000"}, 3),
        (64, "0::/", {"cpu.max": "50000 100000"}, 1),
        (64, "0::/a/b:c", {"a/cpu.max": "250000 100000", "a/b:c/cpu.max": "500000 100000"}, 3),
        (64, "2:cpu,cpuacct:/docker/1f\n0::/", {"cpu/cpu.cfs_quota_us": "2000", "cpu/cpu.cfs_period_us": "1000"}, 2),
        (6, "2:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 6),
    ],
)  # fmt: skip
def test_threads_follow_affinity_and_the_cpu_quota(
    tmp_path, write, monkeypatch, cpus, groups, files, threads
):
    from axcrew_tui.engine.models.embedded.worker.cpus import thread_count

    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(cpus)))
    write("proc/self/cgroup", groups)
    for name, text in files.items():
        write(f"sys/fs/cgroup/{name}", f"{text}\n")
    assert thread_count(tmp_path) == threads


def history(text):
    calls = [
        {"id": name, "type": "function", "function": {"name": name, "arguments": json.dumps({"x": text})}}
        for name in ("First", "Second")
    ]
    return [
        {"role": "system", "content": text},
        {"role": "user", "content": text},
        {"role": "assistant", "content": text, "tool_calls": calls},
        {"role": "tool", "tool_call_id": "Second", "content": f"2 {text}"},
        {"role": "tool", "tool_call_id": "First", "content": f"1 {text}"},
    ]


async def test_the_smollm3_template_keeps_calls_names_and_results(model_file):
    server = await embedded.serve(model_file, ignore)

    def prompt(text):
        function = {"name": "First", "description": text, "parameters": {"type": "object", "properties": {}}}
        return prompt_of(server, history(text), tools=[{"type": "function", "function": function}])

    rendered = prompt("a <|> b")
    assert '<tool_call>\n{"name": "Second", "arguments": {"x": "a <|> b"}}\n</tool_call>' in rendered
    assert '<tools>\n{"type": "function", "function": {"name": "First"' in rendered
    assert "Second returned: 2 a <|> b" in rendered
    assert "First returned: 1 a <|> b" in rendered


async def test_the_smollm3_template_gives_the_date_after_all_that_is_stable(model_file):
    server = await embedded.serve(model_file, ignore)
    tools = [{"type": "function", "function": {"name": "First", "parameters": {"type": "object"}}}]
    system = prompt_of(server, history("Hi"), tools=tools).partition("<|im_end|>")[0]
    assert system.endswith(time.strftime("Today is %A %Y-%m-%d.\n"))
    assert system.count(time.strftime("%Y")) == 1


async def test_the_smollm3_template_leaves_out_a_handoff_unless_it_failed(model_file):
    server = await embedded.serve(model_file, ignore)
    handoff = {"id": "1", "type": "function", "function": {"name": "transferToB", "arguments": "{}"}}
    asked = [{"role": "user", "content": "Hi"}]

    def prompt_after(result):
        answered = {"role": "tool", "tool_call_id": "1", "content": result}
        return prompt_of(server, [*asked, {"role": "assistant", "tool_calls": [handoff]}, answered])

    assert prompt_after("Transferred. You are now B.") == prompt_of(server, asked)
    assert "transferToB" in prompt_after("Error: refused")


async def test_other_models_keep_their_own_template(hub):
    hub.repositories["acme/llama"] = tiny_repository(vocabulary=49152, model_type="llama")
    await embedded.install("acme/llama", ignore)
    server = await embedded.serve("acme/llama", ignore)
    assert prompt_of(server, [{"role": "user", "content": "Hi"}]).startswith("OWN user: Hi")
