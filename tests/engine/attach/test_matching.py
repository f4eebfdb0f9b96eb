"""What may differ between a recording and its replay."""

from dataclasses import replace
from datetime import UTC, date, datetime, timedelta, timezone

import pytest

from axcrew_tui.engine.attach.matching import Run, changed_ids
from axcrew_tui.engine.attach.playback import Playback
from axcrew_tui.engine.core.events import Warned
from tests.support.attaching import listening, point_at
from tests.support.provider import Reply, call

THEN = datetime(2027, 1, 3, 22, 20, 30, tzinfo=UTC)
ASKED = [{"role": "user", "content": "When?"}]
FORMS = [
    *("%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y", "%A, %B %d, %Y", "%d %b %Y", "%a %b %d %H:%M:%S %Y"),
    *("%Y-%m-%dT%H:%M:%S.%f%z", "%Y-%m-%d %H:%M", "%H:%M:%S", "%I:%M %p"),
]


def run_at(moment):
    return Run(moment.timestamp() - 1, moment.timestamp() + 1, int(moment.utcoffset().total_seconds()))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "elapsed", [timedelta(seconds=5), timedelta(hours=3), timedelta(days=400, minutes=7)]
)
@pytest.mark.parametrize("zone", [0, -9.5])
def test_a_time_may_differ_only_by_the_time_that_has_passed(form, elapsed, zone):
    now = (THEN + elapsed).astimezone(timezone(timedelta(hours=zone)))

    def ids(shift, wrong=timedelta(0)):
        texts = (f"Due {each.strftime(form)}." for each in (THEN + shift, now + shift + wrong))
        return changed_ids(*texts, run_at(THEN), run_at(now))

    assert ids(timedelta(0)) == ids(timedelta(days=7)) == []
    assert ids(timedelta(0), timedelta(hours=1) if "%M" in form else timedelta(days=3)) is None


def test_a_number_may_differ_only_as_the_seconds_since_1970_do():
    runs, start = (run_at(THEN), run_at(THEN + timedelta(hours=1))), int(THEN.timestamp())
    assert changed_ids(f"{start}123", f"{start + 3600}456", *runs) == []
    assert changed_ids("Call 2125550100", "Call 2125550199", *runs) is None


@pytest.mark.parametrize(
    ("days_ago", "then", "now", "is_same"),
    [
        (0, "2031-05-10", "2031-05-09", False),
        (30, "2031-05-10", "2031-05-11", False),
        (30, date.today() + timedelta(7 - 30), date.today() + timedelta(7), True),
        (0, "0" * 31 + "a", "0" * 31 + "b", True),
    ],
)
async def test_a_replay_judges_a_tools_changed_value(provider, monkeypatch, days_ago, then, now, is_same):
    point_at(monkeypatch, provider.url)
    provider.script(call("due"), Reply("Soon."))
    async with listening() as rig:
        await rig.agent("You are Ann.", "When?", due=lambda: f"Due {then}")
    recording, age = rig.recording, days_ago * 86_400
    events = [replace(each, at=each.at - age) if hasattr(each, "at") else each for each in recording.events]
    async with listening(playback := Playback(replace(recording, events=events))) as again:
        reply = await again.ask([{"role": "system", "content": "You are Ann."}, *ASKED], ["due"])
        result = {"role": "tool", "tool_call_id": reply["tool_calls"][0]["id"], "content": f"Due {now}"}
        await again.post([{"role": "system", "content": "You are Ann."}, *ASKED, reply, result], ["due"])
    assert (playback.difference is None) == is_same
    assert is_same or {f"-Due {then}", f"+Due {now}"} <= set(playback.difference.diff)
    warned = [each.message for each in again.of(Warned)]
    assert (f"1 id differs from the recording, unchecked. The first: {then} is now {now}." in warned) == (
        len(str(now)) == 32
    )
