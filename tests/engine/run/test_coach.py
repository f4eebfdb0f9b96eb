"""The checks on the replies of a model on the user's machine, and the way through a chain of calls."""

import pytest

from axcrew_tui import CrewError
from axcrew_tui.engine.core.events import ReplyRejected, StepFinished
from axcrew_tui.engine.run.runner import RunOptions
from tests.support.provider import Reply, as_json, call

FUNCTIONS = ["find_guest", "list_stays", "get_stay", "end_stay"]
DESK = {"name": "Desk", "functions": FUNCTIONS}


class Hotel:
    def __init__(self):
        self.ran = []
        self.functions = {name: getattr(self, name) for name in FUNCTIONS}

    def find_guest(self, name: str):
        """Find a guest by name."""
        self.ran.append(("find_guest", name))
        if name != "Ada":
            raise LookupError(f"No guest is called {name}.")
        return {"guestId": "G71"}

    def list_stays(self, guestId: str):
        """List the stays of a guest."""
        self.ran.append(("list_stays", guestId))
        if guestId != "G71":
            raise LookupError("Not found.")
        return [{"stayId": "S42", "city": "Oslo"}, {"stayId": "S58", "city": "Rome"}]

    def get_stay(self, stayId: str):
        """Get the price of a stay."""
        self.ran.append(("get_stay", stayId))
        return {"price": 1234.56, "tax": 0.25, "from": "2027-03-04T15:30:00", "file": "2027-8pvu2cxk.pdf"}

    def end_stay(self, stayId: str):
        """Cancel a stay."""
        self.ran.append(("end_stay", stayId))
        return "Cancelled."


@pytest.fixture
def hotel():
    return Hotel()


@pytest.fixture
def local(direct):
    return direct | {"provider": "lm-studio"}


@pytest.fixture
def desk(crew, local, hotel):
    return crew(local, DESK, functions=hotel.functions)


def rejections(session):
    return [event.reason for event in session.of(ReplyRejected)]


CHAIN = [
    call("end_stay", stayId="S1"),
    call("find_guest", name="Ada"),
    call("list_stays", guestId="G71"),
    call("end_stay", stayId="S42"),
    "It is cancelled.",
]


@pytest.mark.parametrize("name", ["lm-studio", "ollama"])
async def test_a_guessed_id_never_runs_and_each_link_to_the_real_one_is_named(
    provider, crew, local, hotel, name
):
    provider.script(*CHAIN)
    session = crew(local | {"provider": name}, DESK, functions=hotel.functions)
    assert (await session.send("Cancel Ada's stay in Oslo")).outputs == {"reply": "It is cancelled."}
    assert hotel.ran == [("find_guest", "Ada"), ("list_stays", "G71"), ("end_stay", "S42")]
    assert rejections(session) == ["No message or result holds the stayId that it gave end_stay."]
    for request, tool in zip(provider.requests[1:4], ["find_guest", "list_stays", "end_stay"], strict=True):
        assert f"a call of {tool}" in request.last
        assert not {"tool_choice", "response_format", "format"} & request.body.keys()
    assert "a call of" not in str(provider.requests[4].messages)


async def test_a_name_in_place_of_an_id_leads_to_the_look_up(provider, desk):
    provider.script(call("list_stays", guestId="Ada"), *CHAIN[1:3], "Oslo and Rome: 2 stays.")
    assert (await desk.send("Where does Ada stay?")).status == "done"
    assert "a call of find_guest" in provider.requests[1].last
    assert rejections(desk) == []


async def test_a_hosted_model_is_not_coached(provider, crew, direct, hotel):
    provider.script(call("get_stay", stayId="S1"), "It costs 99.")
    assert (await crew(direct, DESK, functions=hotel.functions).send()).outputs == {"reply": "It costs 99."}


@pytest.mark.parametrize(
    "answer",
    [
        "It costs $1,234.56.",
        "Es kostet 1.234,56 €, bei 25 % Steuer.",
        "About 1235, or 1234.6.",
        "1. From 4 March 2027\n2. At 15:30",
        "From 3:30 PM, for 1 234,56 €.",
        "See 2027-8pvu2cxk.pdf for stay S42.",
        "```python\nprint(range(99))\n```",
    ],
)
async def test_an_answer_from_the_results_costs_no_further_call(provider, desk, answer):
    provider.script(call("get_stay", stayId="S42"), answer)
    assert (await desk.send("What about S42?")).outputs == {"reply": answer}


@pytest.mark.parametrize("invented", ["It costs 1243.56.", "It costs $1.", "Its room is R17."])
async def test_an_invented_figure_goes_back_unseen(provider, desk, invented):
    provider.script(call("get_stay", stayId="S42"), invented, "It costs 1234.56.")
    assert (await desk.send("What about S42?")).outputs == {"reply": "It costs 1234.56."}
    assert invented not in str(provider.requests[-1].messages)
    assert len(rejections(desk)) == 1


@pytest.mark.parametrize(
    "replies",
    [
        [call("find_guest", name="Bo"), *["Bo owes 50."] * 3],
        ["Bo owes 50.", "Bo owes 60.", "Bo owes 70."],
        [call("find_guest", name="Ada"), *(f"{'So it goes. ' * 60} It is {n}." for n in (50, 60, 70))],
        [call("end_stay", stayId="S1")] * 3,
        [call("end_stay", stayId="S1"), "It is cancelled.", "It is cancelled."],
    ],
)
async def test_where_it_stays_stuck_the_user_is_told_so(provider, desk, hotel, replies):
    provider.script(*replies)
    end = await desk.send("What do Bo and Ada owe?")
    assert (end.error.kind, end.outputs, len(provider.requests)) == ("refused", {}, len(replies))
    assert end.error.message.startswith("Desk could not do this.")
    assert not any(character.isdigit() for character in str(end.error))
    assert "end_stay" not in dict(hotel.ran)


@pytest.mark.parametrize("forced", [as_json(result=0), '```json\n{"result": 99}\n```'])
async def test_a_typed_agent_gives_no_figure_after_its_tool_failed(provider, crew, local, forced):
    provider.script(call("Calculate", expression="days"), *[forced] * 3)
    agent = {"name": "Calculator", "signature": "equation -> result:number", "functions": ["Calculate"]}
    end = await crew(local, agent).send("The days left")
    assert (end.error.kind, "That is not arithmetic" in end.error.message) == ("refused", True)


@pytest.mark.parametrize(
    "replies",
    [
        ["A week has 7 days."] * 2,
        [call("get_stay", stayId="S42"), *["With tax it is 1543.2."] * 3],
        [f"A long story. {'Once upon a time. ' * 40} It ends in {year}." for year in (1850, 1902)],
        [call("get_stay", stayId="S42"), "It is 165.", *["It is 165, or 73% more."] * 2],
        [*CHAIN[:3], *["It is not refundable, so I left it."] * 2],
        [call("end_stay", stayId="S1"), *["What is your name?"] * 2],
    ],
)
async def test_a_sound_answer_has_a_way_through(provider, desk, replies):
    provider.script(*replies)
    assert (await desk.send("Tell me, for s42.")).outputs == {"reply": replies[-1]}


async def test_a_call_is_not_made_twice_however_it_insists(provider, desk, hotel):
    cancel = call("end_stay", stayId="S42")
    provider.script(cancel, cancel, cancel, "It is cancelled.")
    assert (await desk.send("Cancel S42")).status == "done"
    assert hotel.ran == [("end_stay", "S42")]


async def test_a_retry_does_not_repeat_an_earlier_call(provider, desk, hotel):
    cancel = call("end_stay", stayId="S42")
    provider.script(cancel, call("get_stay", stayId="S42"), "You get 17 back.", cancel, "It is cancelled.")
    assert (await desk.send("Cancel S42")).status == "done"
    assert hotel.ran == [("end_stay", "S42"), ("get_stay", "S42")]


async def test_a_follow_up_does_not_repeat_an_earlier_turns_call(provider, desk, hotel):
    cancel = call("end_stay", stayId="S42")
    provider.script(cancel, "Done.", "Yes, S42 is gone.", cancel, "Yes, with end_stay.")
    await desk.send("Cancel S42")
    assert (await desk.send("Did you cancel S42?")).outputs == {"reply": "Yes, with end_stay."}
    assert hotel.ran == [("end_stay", "S42")]


async def test_a_look_up_of_an_earlier_turn_serves_a_new_chain(provider, desk, hotel):
    provider.script(CHAIN[1], "Found.", *CHAIN)
    await desk.send("Who is Ada?")
    assert (await desk.send("Cancel her stay in Oslo")).status == "done"
    assert hotel.ran == [("find_guest", "Ada"), ("list_stays", "G71"), ("end_stay", "S42")]


async def test_a_function_may_be_polled_once_it_is_listed_as_read_only(provider, crew, local, hotel):
    provider.script(*[CHAIN[1]] * 4)
    end = await crew(local, DESK, functions=hotel.functions).send("Wait for Ada")
    assert (len(hotel.ran), "readOnly" in end.error.hint) == (1, True)
    provider.script(*[CHAIN[1]] * 3, "Found.")
    end = await crew(local, DESK | {"readOnly": ["find_guest"]}, functions=hotel.functions).send(
        "Wait for Ada"
    )
    assert (len(hotel.ran), end.status) == (3, "done")
    with pytest.raises(CrewError, match=r"no tool 'find_gest'. Did you mean 'find_guest'"):
        crew(local, DESK | {"readOnly": ["find_gest"]}, functions=hotel.functions)


async def test_a_decline_and_a_score_are_not_second_guessed(provider, crew, local, hotel):
    agent = DESK | {"signature": "question -> stars:number(min 1, max 5), confidence:number"}
    provider.script(CHAIN[0], as_json(cannotAnswer="HTTP 503"), CHAIN[1], as_json(stars=4, confidence=0.85))
    session = crew(local, agent, functions=hotel.functions)
    assert (await session.send()).error.message == "Desk could not answer: HTTP 503"
    assert (await session.send()).outputs == {"stars": 4, "confidence": 0.85}


async def test_a_figure_is_not_made_up_for_the_next_tool_after_a_failure(provider, crew, local):
    provider.script(
        call("DaysBetweenDates", startDate="x", endDate="y"), call("Calculate", expression="sqrt(358)")
    )
    provider.script("I could not count the days.")
    session = crew(local, {"name": "A", "functions": ["DaysBetweenDates", "Calculate"]})
    await session.send()
    assert (rejections(session), len(provider.requests[-1].results)) == (
        ["No message or result holds 358."],
        1,
    )


async def test_new_content_in_a_call_with_effects_is_no_guess(provider, crew, local):
    functions = {"make": lambda: "made", "fill": lambda text: text}
    provider.script(Reply(calls=[("make", {}), ("fill", {"text": "port=8080"})]), "Done.")
    await crew(local, {"name": "A", "functions": list(functions)}, functions=functions).send("Set a port")
    assert provider.requests[-1].results == ["made", "port=8080"]


async def test_a_read_only_call_runs_again_if_it_insists(provider, crew, local):
    provider.script(*[call("CurrentDateTime")] * 3, "Time passes.")
    await crew(local, {"name": "A", "functions": ["CurrentDateTime"]}).send()
    assert len(provider.requests[-1].results) == 2


async def test_a_call_that_guesses_its_siblings_result_is_held_back(provider, crew, local):
    days = ("DaysBetweenDates", {"startDate": "2027-01-02", "endDate": "2027-12-25"})
    guess = ("Calculate", {"expression": "sqrt(365.24)"})
    provider.script(Reply(calls=[days, guess]), call("Calculate", expression="sqrt(357)"), "18.89")
    session = crew(local, {"name": "A", "functions": ["DaysBetweenDates", "Calculate"]})
    assert (await session.send("The root of the days to Christmas?")).outputs == {"reply": "18.89"}
    assert provider.requests[-1].results == ["357", "18.8944436276912"]
    assert "a call of Calculate" in provider.requests[1].last
    assert session.of(StepFinished)[0].result.held_calls[0].arguments == guess[1]


async def test_a_model_that_tries_every_tool_is_led_to_none_of_them(provider, desk, hotel):
    spray = [("find_guest", {"name": "Ada"}), ("get_stay", {"stayId": "S1"}), ("end_stay", {"stayId": "S1"})]
    provider.script(Reply(calls=spray), "She is a guest.")
    assert (await desk.send("Who is Ada?")).status == "done"
    assert (hotel.ran, provider.requests[1].last) == ([("find_guest", "Ada")], '{"guestId": "G71"}')


@pytest.mark.parametrize(("named", "is_hinted"), [("Calculate", True), ("end_stay", False)])
async def test_only_a_read_only_tool_that_the_message_names_is_recalled(
    provider, crew, local, hotel, named, is_hinted
):
    provider.script(call("find_guest", name="Ada"), "Found.")
    agent = DESK | {"functions": [*FUNCTIONS, "Calculate"]}
    await crew(local, agent, functions=hotel.functions).send(f"Find Ada, then {named}.")
    assert (named in provider.requests[1].last) == is_hinted


@pytest.mark.parametrize(
    ("message", "early"),
    [
        ("Who is Ada?", "Je vais appeler find_guest."),
        ("Cancel S42.", "That is done."),
        ("Who is in guests.txt?", "I cannot read files."),
        ("Where does Ada stay?", "She stays in Paris."),
    ],
)
async def test_an_answer_in_place_of_a_call_goes_back(provider, desk, message, early):
    provider.script(early, call("find_guest", name="Ada"), "Found.")
    assert (await desk.send(message)).outputs == {"reply": "Found."}


@pytest.mark.parametrize(("second", "last"), [("B does it.", "B"), (call("transferToA"), "A")])
async def test_a_request_is_handed_straight_back_only_if_it_insists(provider, crew, local, second, last):
    provider.script(call("transferToB"), call("transferToA"), second, "I do it.")
    session = crew(local, {"name": "A", "handoffs": ["B"]}, {"name": "B", "handoffs": ["A"]})
    assert ((await session.send()).agent, rejections(session)) == (last, ["It hands back to A."])


async def test_a_greeting_is_not_met_with_a_made_up_look_up(provider, desk, hotel):
    provider.script(call("find_guest", name="John Smith"), "Hello.")
    assert ((await desk.send("Hello!")).outputs, hotel.ran) == ({"reply": "Hello."}, [])
    provider.script(*[call("find_guest", name="Ada")] * 2, "Found.")
    await desk.send("Is my wife in?")
    assert hotel.ran == [("find_guest", "Ada")]


async def test_our_own_note_is_no_answer(provider, desk):
    provider.script("It costs 5.")
    provider.respond = lambda request: request.last
    assert (await desk.send("How much?")).error.kind == "refused"
    assert rejections(desk)[1:] == ["It repeats the note that it was given."] * 2


async def test_a_coached_task_replays_and_forks_as_it_ran(provider, local, hotel, write, command):
    source = "".join(
        f"def {name}({parameter}: str):\n    '''{about}'''\n    return {result!r}\n"
        for name, parameter, about, result in [
            ("find_guest", "name", "Find a guest.", {"guestId": "G71"}),
            ("list_stays", "guestId", "List stays.", [{"stayId": "S42"}]),
            ("get_stay", "stayId", "Get a stay.", {}),
            ("end_stay", "stayId", "Cancel a stay.", "Cancelled."),
        ]
    )
    write("hotel.py", source)
    path = write("desk.json", {"defaults": local, "crew": [DESK], "modules": ["hotel.py"]})
    provider.script(*CHAIN)
    assert command("run", path, "Cancel Ada's stay").returncode == 0
    assert command("replay", "last").returncode == 0
    assert "rejected: No message or result holds the stayId" in command("show", "last").stdout
    forked = command("fork", "last", "--at", "1.8", "--result", "You get 99 back.")
    assert (forked.stdout, len(provider.requests)) == ("You get 99 back.\n", len(CHAIN))
    write("desk.json", {"defaults": local | {"provider": "openai"}, "crew": [DESK], "modules": ["hotel.py"]})
    assert command("fork", "last", "--at", "1.8", "--result", "Hosted.").stdout == "Hosted.\n"


async def test_the_users_answer_is_a_source_and_the_models_own_question_is_none(crew, local, hotel, provider):
    async def ask(_):
        return "Error: it says S42"

    agent = DESK | {"functions": [*FUNCTIONS, "AskUser"]}
    session = crew(local, agent, functions=hotel.functions, options=RunOptions(ask_user=ask))
    provider.script(call("AskUser", question="Which booking"), call("AskUser", question="Like S77?"))
    provider.script(call("end_stay", stayId="S42"), "I cancelled S77.", "I cancelled S42.")
    assert (await session.send("Cancel my stay.")).error is None
    assert (hotel.ran, rejections(session)) == ([("end_stay", "S42")], ["No message or result holds S77."])
