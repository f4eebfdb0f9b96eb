"""Rows, scoring and ablation, from Python."""

import base64
import json

import pytest

from axcrew_tui.api.training import evaluate, optimize_offline
from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.evals.ablation import saved_ablation
from tests.engine.evals.test_data_training import ROUTER, RULES, router, team, tickets  # noqa: F401
from tests.support.provider import Reply, as_json

# ruff: noqa: F811
CLERK = {"name": "Clerk", "signature": "itemName, due:date -> total:number, note?"}
CSV = "itemName,due,total\nCafé,2027-03-14,1.5\n"
ROW = {"itemName": "Café", "due": "2027-03-14", "total": 1.5}


@pytest.mark.parametrize(
    "content",
    [
        CSV,
        CSV.encode("utf-8-sig"),
        CSV.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
        "Orders, by item\n\n Item Name ;DUE;Total;\n;;;\nCafé;14.03.2027;1,5;\n\n",
        'sep=,\ritem_name, due, total\r"Café", "March 14, 2027", 1.50',
        json.dumps(ROW).encode("utf-16"),
        json.dumps([ROW], indent=2),
    ],
)
async def test_files_as_people_save_them(team, provider, write, content):
    provider.script(as_json(total=1.5))
    report = await evaluate(team(CLERK), "", write("rows.txt", content))
    assert (report.score, report.scores.rows, report.warnings) == (1, 1, [])
    assert all(text in provider.requests[0].last for text in ("Café", "2027-03-14"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CSV + "Tea,01/02/2027,1", "line 3: .*ambiguous"),
        (CSV + "Tea,2027-03-14,1,5", "line 3: It has 4 cells"),
        (CSV + "Tea,2027-03-14,", "line 3: It has no expected output"),
        (CSV + '"Tea,2027-03-14,1\n', "line 3: Its quotes"),
        (CSV.replace(",", ";") + "Tea;2027-03-14;1.234", "line 3: 'total' is ambiguous"),
        (CSV.encode("cp1252"), "line 2 is not Unicode"),
        ("itemName,due,total,Total\n", "two columns for 'total'"),
        (json.dumps([ROW, ROW, 7]), "row 3: A row must be an object"),
        ("a,b\n1,2", "no header that names a field. The rows run on Clerk. Inputs: itemName, due. Outputs"),
        ("itemName,due,total\n", "has no rows"),
        (f"{json.dumps(ROW)}\n" * 2000 + '{"itemName": \n', "line 2001: This row is not valid JSON"),
    ],
    ids=lambda value: value[-24:],
)
async def test_bad_rows_are_named_before_any_call(team, provider, write, content, message):
    with pytest.raises(CrewError, match=message):
        await evaluate(team(CLERK), "", write("rows.txt", content))
    assert not provider.requests


@pytest.mark.parametrize(
    ("wanted", "ace", "score"),
    [
        ({"total": "4.0", "note": " PAID "}, {}, 1),
        ({"total": 4, "note": "due"}, {}, 0.5),
        ({"total": 4, "note": "due"}, {"primaryOutputField": "note"}, 0),
        ({"_rejected": {"total": 4, "note": "Paid"}}, {}, 0),
        ({"_rejected": '{"total": 5}'}, {}, 1),
        ({"weight": 0.25}, {"metricFnName": "weighed"}, 1),
        ({"weight": 7}, {"metricFnName": "weighed"}, 0),
    ],
)
async def test_scoring(team, provider, wanted, ace, score):
    provider.script(as_json(total=4, note="paid"))
    functions = {"weighed": lambda prediction, example: prediction["total"] * example["weight"]}
    crew = team(CLERK | {"ace": {"metric": ace}}, functions=functions)
    assert (await evaluate(crew, "Clerk", [{"itemName": "a", "due": "2027-01-01", **wanted}])).score == score


async def test_a_failed_row_is_counted_and_other_columns_warn_once(team, provider):
    provider.respond = lambda request: (
        Reply("No.", status=400) if "hello 1" in request.last else router(request)
    )
    seen = []
    rows = (row | {"id": 1} for row in tickets())
    report = await evaluate(team(), "", rows, on_progress=lambda report: seen.append(report.done))
    assert (report.scores.rows, report.scores.passed, report.scores.errors) == (15, 4, 1)
    assert report.warnings == ["These columns name no field, and are ignored: id."]
    assert seen == list(range(16))


@pytest.mark.parametrize(
    ("status", "kind", "calls"), [(401, "auth", 1), (404, "model_not_found", 1), (400, "provider", 10)]
)
async def test_a_fault_that_every_row_would_hit_stops_the_run(team, provider, status, kind, calls):
    provider.respond = lambda request: Reply("No.", status=status)
    with pytest.raises(CrewError) as raised:
        await evaluate(team(), "", tickets(), concurrency=1)
    assert (raised.value.kind, len(provider.requests)) == (kind, calls)


@pytest.mark.parametrize(
    ("keys", "asked", "most"), [({}, 3, 3), ({"provider": "lm-studio", "ai": {"model": "m"}}, None, 1)]
)
async def test_concurrency_is_bounded(team, provider, keys, asked, most):
    provider.respond = lambda request: Reply("general", delay=0.02)
    await evaluate(team(ROUTER | keys | {"apiURL": f"{provider.url}/v1"}), "", tickets(), concurrency=asked)
    assert provider.busiest <= most
    assert {len(request.messages) for request in provider.requests} == {1}


async def test_progress_is_not_used_with_fresh_or_other_data(team, provider):
    for rows, fresh in ((tickets(2), False), (tickets(), True)):
        with pytest.raises(CrewError, match="--max-cost"):
            await evaluate(team(max_cost=0.0004), "", tickets(), concurrency=1, fresh=True)
        provider.requests.clear()
        await evaluate(team(), "", rows, fresh=fresh)
        assert len(provider.requests) == len(rows)


async def test_what_a_stage_writes_is_expected_and_never_given(team, provider):
    provider.script("billing", "Sent.")
    crew = team(
        ROUTER, {"name": "Writer", "signature": "queue -> letter"}, keys={"stages": ["Router", "Writer"]}
    )
    report = await evaluate(crew, "", [{"ticket": "a", "queue": "legal", "letter": "sent."}])
    assert (report.score, provider.requests[1].last) == (0.5, "billing")


async def test_only_the_examples_that_are_rows_are_hidden(team, provider):
    await evaluate(team(ROUTER | {"examples": tickets(1)}), "", [{"ticket": "Refund 0", "queue": "billing"}])
    assert "crash 0" in provider.requests[0].system
    assert "billing" not in provider.requests[0].system


async def test_media_paths_are_relative_to_the_file(team, provider, write):
    write("data/cat.png", b"\x89PNG cat")
    provider.script("cat")
    crew = team({"name": "Eye", "signature": "photo:image -> animal"})
    assert (await evaluate(crew, "", write("data/rows.csv", "photo,animal\ncat.png,cat"))).score == 1
    assert base64.b64encode(b"\x89PNG cat").decode() in json.dumps(provider.requests[0].body)


async def test_an_ablation_is_saved_until_a_bullet_is_rewritten(team):
    crew = team()
    playbook_store = crew.playbook_store("Router")
    assert saved_ablation(playbook_store) == {}
    await optimize_offline(crew, "Router", tickets())
    await evaluate(crew, "Router", tickets(1)[::2], ablate=True)
    ids = {bullet.content: bullet.id for bullet in playbook_store.load().bullets()}
    gains = dict.fromkeys(playbook_store.load().examples, 0) | {ids[RULES["refund"]]: 0.5}
    assert saved_ablation(playbook_store) == gains | {ids[RULES["crash"]]: 0}
    playbook_store.path.write_text(playbook_store.path.read_text().replace("every crash", "no crash"))
    assert saved_ablation(playbook_store) == gains
