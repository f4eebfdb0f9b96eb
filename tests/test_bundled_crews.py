import email
import email.policy
import gzip
import itertools
import json
import threading
from collections.abc import Mapping

import pytest

from axcrew_tui.engine.base.folders import bundled_folder
from axcrew_tui.engine.config.discovery import bundled_crews
from axcrew_tui.engine.core.events import HandedOff
from axcrew_tui.engine.models.endpoint import ModelChoice
from axcrew_tui.engine.run.loader import load_crew
from axcrew_tui.engine.run.runner import Runner, RunOptions
from axcrew_tui.engine.tools.modules import import_functions
from tests.conftest import Session
from tests.support.mcp_rig import FILESYSTEM, npx
from tests.support.provider import as_json, call
from tests.support.web_apis import WebApis

FUNCTIONS = bundled_folder() / "crews" / "functions"


def function(module, name):
    return import_functions(FUNCTIONS / f"{module}.py")[name]


@pytest.fixture(autouse=True)
def apis(write, monkeypatch):
    """The crews learn of it through `.env`."""
    with WebApis() as served:
        for name in (*served.variables, "SCRAPER_ALLOW", "FILES_FOLDER"):
            monkeypatch.delenv(name, raising=False)
        write(".env", "".join(f"{name}={url}\n" for name, url in served.variables.items()))
        yield served


@pytest.fixture
async def bundled(provider):
    runners = []

    def open_session(name, **options):
        model = ModelChoice("openai/scripted", f"{provider.url}/v1")
        runners.append(Runner(load_crew(bundled_crews()[name]), RunOptions(model, **options)))
        return Session(runners[-1])

    yield open_session
    for runner in runners:
        await runner.close()


@pytest.fixture
def read(apis):
    read_page = function("scraper", "read_page")
    return lambda url, allowed=apis.address: read_page(url, {"SCRAPER_ALLOW": allowed})


@pytest.mark.parametrize(
    "name", ["triage", "files", "scraper", "pokedex", "local", "connected", "helpdesk", "review"]
)
def test_a_crew_describes_itself_and_checking_it_writes_nothing(name, home):
    runner = Runner(load_crew(bundled_crews()[name]))
    runner.verify(name)
    config = runner.crew.config
    assert config.description
    assert len(config.questions) >= 2
    assert {agent.names_model for agent in config.crew} == {name == "local"}
    assert (runner.warnings(keys=True), home.exists()) == ([], False)


async def test_env_gives_a_function_the_variables_and_no_model_can_set_it(crew, direct, provider, write):
    def look(name: str, env: Mapping[str, str]):
        return env[name]

    def whole(arguments, env: "Mapping[str, str]"):
        return env[arguments["name"]]

    def deploy(env):
        return env

    write(".env", "COLOUR=teal")
    described = {"func": whole, "parameters": {"properties": {"name": {"type": "string"}}}}
    functions = {"look": look, "whole": described, "deploy": deploy}
    provider.script(*(call(name, name="COLOUR", env={"COLOUR": "red"}) for name in ("look", "whole")))
    provider.script(call("look", name="COLOUR"), call("deploy", env="staging"), "Done.")
    await crew(direct, {"name": "A", "functions": list(functions)}, functions=functions).send()
    refusal, *results = provider.requests[-1].results
    assert ("no parameter 'env'" in refusal, results) == (True, ["teal", "teal", "staging"])
    offered = [
        list(tool["function"]["parameters"]["properties"]) for tool in provider.requests[0].body["tools"]
    ]
    assert offered == [["name"], ["name"], ["env"]]


async def test_triage_hands_off_to_weather_and_on_to_email(bundled, provider, home):
    session = bundled("triage")
    provider.script(call("transferToWeather"), call("get_weather", city="Oslo"), "Grey.")
    assert (await session.send("Weather in Oslo?")).agent == "Weather"
    assert json.loads(provider.requests[-1].results[-1]) == {
        "place": "Oslo, Norway",
        "now": "overcast, 7.5 °C, wind 12.0 km/h",
        "today": "partly cloudy, 2.0 to 9.0 °C",
        "tomorrow": "rain, 4.0 to 11.0 °C",
    }
    draft = call("save_draft", to="Åse <ase@example.com>", subject="Vær", body="Grått.\nBcc: no@example.com")
    provider.script(call("transferToEmail"), draft, draft, "Saved.")
    assert (await session.send("Mail that.")).agent == "Email"
    first, _ = sorted((home / "drafts").glob("*.eml"))
    assert str(first) in "".join(provider.requests[-1].results)
    message = email.message_from_bytes(first.read_bytes(), policy=email.policy.default)
    assert (message["To"], message["Subject"], message["Bcc"]) == ("Åse <ase@example.com>", "Vær", None)
    assert message.get_content().splitlines() == ["Grått.", "Bcc: no@example.com"]


async def test_weather_picks_the_region_and_names_an_unknown_place(apis):
    get_weather = function("weather", "get_weather")
    assert (await get_weather("Paris, Texas", apis.variables))["place"] == "Paris, Texas, United States"
    assert apis.requests[-1][1]["latitude"] == "33.66"
    with pytest.raises(LookupError, match="no place called 'Atlantis'"):
        await get_weather("Atlantis", apis.variables)


@pytest.mark.parametrize(
    ("to", "subject"),
    [
        ("a@example.com\nBcc: b@example.com", "Hi"),
        ("a@example.com", "Hi\r\nBcc: b@example.com"),
        ("a@example.com", "Hi\n"),
        ("a@example.com", "Hi\u2028Bcc: b@example.com"),
        ("a@example.com", "=?utf-8?q?Hi=0ABcc:_b@example.com?="),
        ("Sam", "Hi"),
    ],
)
def test_a_draft_with_a_bad_header_is_refused(to, subject, home):
    with pytest.raises(ValueError, match=r"one line|not an email address"):
        function("drafts", "save_draft")(to, subject, "Text")
    assert not home.exists()


async def test_pokedex_answers_with_typed_outputs(bundled, provider):
    provider.script(
        call("get_pokemon", name="#025"), as_json(answer="6 kg.", weightKg="6", types=["electric"])
    )
    end = await bundled("pokedex").send("How heavy is number 25?")
    assert end.outputs == {"answer": "6 kg.", "types": ["electric"], "weightKg": 6}
    facts = json.loads(provider.requests[1].results[0])
    assert (facts["name"], facts["heightMetres"], facts["weightKg"]) == ("pikachu", 0.4, 6)


@pytest.mark.parametrize(
    ("name", "slug"),
    [("Mr. Mime", "mr-mime"), ("Flabébé", "flabebe"), ("Nidoran♀", "nidoran-f"), ("../x?y", "xy")],
)
async def test_a_pokemons_name_is_one_part_of_the_path(apis, name, slug):
    with pytest.raises(LookupError, match="There is no Pokémon"):
        await function("pokedex", "get_pokemon")(name, apis.variables)
    assert apis.requests == [(f"/pokeapi/{kind}/{slug}", {}) for kind in ("pokemon", "pokemon-species")]


@pytest.mark.parametrize(
    ("name", "form"),
    [("Giratina", "giratina-altered"), ("Deoxys", "deoxys-normal"), ("Mimikyu", "mimikyu-disguised")],
)
async def test_a_pokemon_with_several_forms_is_found_by_its_species(apis, name, form):
    assert (await function("pokedex", "get_pokemon")(name, apis.variables))["name"] == form


async def test_files_reads_its_sample_asks_before_writing_and_stays_in_its_folder(
    bundled, provider, home, write
):
    npx(FILESYSTEM)
    keys, asked = write("home/keys.env", "KEY=hidden"), []

    async def approve(request):
        asked.append(request.tool.name)
        return True

    provider.script(*(call("read_text_file", path=path) for path in ("trip.md", str(keys), "../keys.env")))
    provider.script(call("write_file", path="trip.md", content="Cancelled."), "Done.")
    await bundled("files", ask_approval=approve).send()
    sample, *outside, _ = provider.requests[-1].results
    assert "The door code is 4172." in sample
    assert ["Access denied" in result for result in outside] == [True, True]
    assert (asked, len(provider.requests[0].tools)) == (["write_file"], 3)

    provider.script(call("read_text_file", path="trip.md"), "Done.")
    await bundled("files").send()
    assert provider.requests[-1].results == [(home / "notes/trip.md").read_text()] == ["Cancelled."]


async def test_a_relative_files_folder_starts_from_the_current_one(
    bundled, provider, home, write, monkeypatch
):
    npx(FILESYSTEM)
    monkeypatch.chdir(write("mine/own.txt", "").parent)
    monkeypatch.setenv("FILES_FOLDER", ".")
    provider.script(call("list_directory", path="."), "Done.")
    await bundled("files").send()
    assert provider.requests[-1].results == ["[FILE] own.txt"]
    assert not (home / "notes").exists()


async def test_connected_goes_from_agent_to_agent(bundled, provider, apis, home, monkeypatch):
    npx(FILESYSTEM)
    monkeypatch.setenv("SCRAPER_ALLOW", apis.address)
    work = {
        "Files": (call("read_text_file", path="trip.md"), "Bergen"),
        "Weather": (call("get_weather", city="Bergen"), "7.5"),
        "Scraper": (call("read_page", url=apis.page("/news", b"<p>Ferries run.")), "Ferries run."),
        "Pokedex": (call("get_pokemon", name="Pikachu"), "electric"),
        "Email": (call("save_draft", to="a@example.com", subject="Trip", body="All set."), ".eml"),
    }
    for agent, (reply, _) in work.items():
        provider.script(call(f"transferTo{agent}"), reply)
    provider.script(call("transferToTriage"), "Done.")
    session = bundled("connected")
    assert (await session.send()).outputs == {"reply": "Done."}
    assert [event.target for event in session.of(HandedOff)] == [*work, "Triage"]
    for (_, expected), result in zip(work.values(), provider.requests[-1].results[1::2], strict=True):
        assert expected in result


async def test_a_model_cannot_allow_an_address(bundled, provider, apis):
    url, allowance = apis.page("/", b"Private"), {"SCRAPER_ALLOW": apis.address}
    provider.script(call("read_page", url=url, env=allowance), call("read_page", url=url), "Refused.")
    session = bundled("scraper")
    session.conversation.state.update(allowance)
    await session.send()
    by_argument, by_state = provider.requests[-1].results
    assert "no parameter 'env'" in by_argument
    assert f"Only the user can allow it, with SCRAPER_ALLOW={apis.address}" in by_state
    assert apis.requests == []


async def test_the_guard_judges_what_a_name_resolves_to_and_each_redirect(apis, read):
    with WebApis() as other:
        moved = apis.page("/moved", status=302, Location=other.page("/", b"Private"))
        for url in (f"http://localhost:{other.port}/", moved):
            with pytest.raises(OSError, match="is not a public address"):
                await read(url)
        assert (len(apis.requests), other.requests) == (1, [])
        assert await read(moved, f"{apis.address}, {other.address}") == "Private"


@pytest.mark.parametrize(
    "host",
    "127.0.0.1 0.0.0.0 10.0.0.1 172.16.0.1 192.168.1.1 169.254.0.1 100.64.0.1 224.0.0.1 255.255.255.255 "  # noqa: SIM905
    ":: ::1 fe80::1%1 fc00::1 fec0::1 ff02::1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::10.0.0.1 2002:a00:1::".split(),
)
def test_the_address_check_refuses(host):
    with pytest.raises(PermissionError, match="not a public address"):
        function("scraper", "check_address")(host, 80, "10.9.0.0/16, 127.0.0.1:81, yes")


@pytest.mark.parametrize(
    ("host", "allowed"),
    [("8.8.8.8", ""), ("2606:4700::1", ""), ("64:ff9b::8.8.8.8", ""), ("10.0.0.1", "10.0.0.0/8"), ("10.0.0.1", "10.0.0.1"), ("::1", "[::1]:80")],
)  # fmt: skip
def test_the_address_check_passes(host, allowed):
    assert function("scraper", "check_address")(host, 80, allowed) is None


@pytest.mark.parametrize(
    ("content", "content_type", "expected"),
    [
        (b"<title>T</title><style>p{}</style><nav>Menu</nav><p>A <b>bo</b>ld\nline &amp;<script>x<y</script><p>R&D", "text/html", "T\nA bold line &\nR&D"),
        ("<p>Привет".encode("koi8-r"), "text/html; charset=koi8-r", "Привет"),
        ('<meta charset="shift_jis"><p>天気'.encode("shift_jis"), "text/html", "天気"),
        ("a <b> é".encode(), "text/plain; charset=unheard-of", "a <b> é"),
    ],
)  # fmt: skip
async def test_a_page_is_read_as_text_in_its_encoding(apis, read, content, content_type, expected):
    assert await read(apis.page("/", content, content_type)) == expected


async def test_an_endless_or_highly_packed_page_is_cut(apis, read):
    packed = apis.page("/packed", gzip.compress(b"word " * 4_000_000), **{"Content-Encoding": "gzip"})
    for url in (apis.page("/endless", itertools.repeat(b"word " * 1000)), packed):
        assert await read(url) == "word " * 1600 + "\n[The rest is left out.]"


async def test_a_page_that_stalls_times_out(apis):
    read_page, finished = function("scraper", "read_page"), threading.Event()
    read_page.__globals__["MAX_SECONDS"] = 0.2
    with pytest.raises(TimeoutError):
        await read_page(apis.page("/", iter(finished.wait, True)), {"SCRAPER_ALLOW": apis.address})
    finished.set()


async def test_what_is_not_a_page_is_refused(apis, read, write):
    for url, expected in [
        (apis.page("/photo", b"\x89PNG", "image/png"), "image/png, not text"),
        (f"{apis.url}/missing", "404"),
        (write("secret.txt", "mine").as_uri(), "secret.txt"),
    ]:
        with pytest.raises(Exception, match=expected):
            await read(url)
