"""Choosing what a lesson keeps: the first candidate that fixes its case and breaks no earlier one."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace

from axcrew_tui.engine.core.traces import cut
from axcrew_tui.engine.learning.cases import Cases
from axcrew_tui.engine.learning.lesson import Check
from axcrew_tui.engine.learning.prompts import LONGEST_BULLET
from axcrew_tui.engine.learning.reruns import OutOfCalls
from axcrew_tui.engine.playbook.changes import Source
from axcrew_tui.engine.playbook.example import Example, values_text
from axcrew_tui.engine.playbook.merge import Draft, Operation
from axcrew_tui.engine.playbook.playbook import Bullet, Playbook
from axcrew_tui.engine.run.agent import Agent

Trial = Callable[[Example, Playbook], Awaitable[bool | None]]
Gist = Callable[[Example, Playbook], object]  # of a trial's answer, as far as it can be compared
Operations = tuple[Operation, ...]
_EARLIER_CASES, _ON_A_LOCAL_MODEL = 6, 3
_MOST_BEHIND = 8  # with more, trying them all would use the calls up
_WRONG, _NEEDLESS = "it did not give the right answer", "the answer is right without it"


@dataclass(frozen=True, slots=True)
class Choice:
    operations: Operations
    check: Check
    notes: tuple[str, ...] = ()


def title_of(case: Example) -> str:
    return cut(" ".join(values_text(case.inputs).split()), 60)


class Checker:
    """The check of one lesson. `playbook` has the case's example already, unless there is none."""

    def __init__(
        self,
        agent: Agent,
        playbook: Playbook,
        case: Example,
        cases: Cases,
        trial: Trial,
        gist: Gist,
    ) -> None:
        self._options, self._playbook, self._case = agent.config.ace.options, playbook, case
        self._cases, self._trial, self._gist = cases, trial, gist
        most = self._options.check_cases
        self._earlier = cases.nearest(case, _usual_cases(agent, case) if most is None else most)
        self._verdicts: dict[tuple[str, str], bool | None] = {}
        self._notes: list[str] = []
        self._is_right_anyway = False
        self._said: Operations = ()  # the user's words, as a rule
        self.has_example = case.id in playbook.examples_in_force

    async def example_alone(self) -> Check:
        """Only here does a case run with its own example, as that is the change."""
        try:
            without = self._playbook.without(each.id for each in self._earlier)
            check = await self._check(without, without.without([self._case.id]), ())
        except OutOfCalls as error:
            self._notes.append(error.failure.message)
            check = Check(was_right=bool(self._case.is_good))
        was_right = check.was_right or self._is_right_anyway
        verdicts = check.verdicts | {self._case.id: was_right}
        return replace(check, is_by_example=True, was_right=was_right, verdicts=verdicts)

    async def choose(self, proposed: Operations, words: str) -> Choice:
        """In turn: the teacher's operations, the example alone, the user's words as a rule, and both."""
        check = Check(was_right=bool(self._case.is_good))
        # Such as a repeat, or a change of a pinned bullet. They only leave a count or a note.
        idle = tuple(each for each in proposed if self._is_idle(each))
        proposed = tuple(each for each in proposed if each not in idle)
        said = Operation("ADD", words, is_private=True)
        self._said = (said,) if 0 < len(words) <= LONGEST_BULLET and not self._is_idle(said) else ()
        try:
            if choice := await self._of_teacher(await self._sifted(proposed)):
                return self._chosen(idle + choice.operations, choice.check)
            if self.has_example:
                check = await self.example_alone()
                if check.fixes is not False:
                    return self._chosen(idle, check)
            if choice := await self._of_user(proposed):
                return self._chosen(idle + choice.operations, choice.check)
            if not self.has_example and any(verdict is not None for verdict in self._verdicts.values()):
                is_right = check.was_right or self._is_right_anyway
                check = Check(is_right, was_right=is_right, verdicts={self._case.id: is_right})
        except OutOfCalls as error:
            self._notes.append(error.failure.message)
        return self._chosen(idle, check)

    async def _of_user(self, proposed: Operations) -> Choice | None:
        """The teacher's rules join the words only where those fail alone, so the words carry none in."""
        if not self._said:
            return None
        worded = await self._try(self._said)
        if not worded.broken and worded.fixes is not False:
            return Choice(self._said, replace(worded, was_right=self._is_right_anyway))
        if proposed and worded.fixes is False:
            notes, self._notes = self._notes, []
            both = await self._of_teacher(proposed + self._said)
            if both and both.check.fixes:
                return both
            self._notes = notes
        return None

    def _chosen(self, operations: Operations, check: Check) -> Choice:
        return Choice(operations, check, tuple(dict.fromkeys(self._notes)))

    async def _of_teacher(self, proposed: Operations) -> Choice | None:
        """A rule is changed only if the cases behind it still pass. One with none goes only if it is in the
        way: the case is wrong with it, and right without. Otherwise the new words are added beside it."""
        changes = {each: rule for each in proposed if (rule := self._target_of(each))}
        behind = {each: self._cases.behind(rule, self._case) for each, rule in changes.items()}
        provable = [each for each, cases in behind.items() if 0 < len(cases) <= _MOST_BEHIND]

        async def changing(allowed: Sequence[Operation]) -> Choice:
            left = [each for each in changes if each not in allowed]
            operations = tuple(
                Operation("ADD", each.content, each.section) if each in left else each
                for each in proposed
                if each not in left or each.type == "UPDATE"
            )
            # Words that are added beside a rule may still overrule it.
            cases = [
                case for each in changes for case in behind[each][: None if each in allowed else _MOST_BEHIND]
            ]
            check = await self._try(operations, cases)
            return Choice(operations, check, tuple(_left_note(changes[each]) for each in left))

        async def stands(choice: Choice, allowed: Sequence[Operation]) -> bool:
            cases = [self._case, *(case for each in allowed for case in behind[each])]
            passes = not choice.check.broken and all(choice.check.verdicts.get(case.id) for case in cases)
            return passes and not await self._doubt_about(choice)

        if not proposed:
            return None
        if provable and await stands(choice := await changing(provable), provable):
            self._notes += choice.notes
            return choice
        added = await changing(())
        if not (doubt := await self._doubt_about(added)):
            self._notes += added.notes
            return added
        for each in changes if added.check.fixes is False else ():
            if each not in provable and await stands(choice := await changing([each]), [each]):
                self._notes += choice.notes
                return choice
        self._notes += [_dropped_note(each, doubt) for each in added.operations] or added.notes
        return None

    async def _doubt_about(self, choice: Choice) -> str:
        """Why a teacher's candidate is not kept. One that did nothing may be the comment's opposite."""
        case, check, before = self._case, choice.check, self._held_out()
        if check.broken:
            return f'it broke "{check.broken[0]}"'
        if check.fixes is False:
            return _WRONG
        if check.fixes and case.is_rejected:
            self._is_right_anyway = bool(await self._passes(case, before))
            return _NEEDLESS if self._is_right_anyway else ""
        if check.fixes:  # with nothing to fix, it must hold where no example can outweigh it
            bare = self._with(before.without(before.examples), choice.operations)
            return _WRONG if await self._passes(case, bare) is False else ""
        if self._said and (gist := self._gist(case, self._with(before, choice.operations))):
            # With no verdict, what the agent makes of the user's own words is the measure.
            for playbook in (before, told := self._with(before, self._said)):
                await self._passes(case, playbook)
            if self._gist(case, told) not in (gist, self._gist(case, before)):
                return "your words lead to another answer"
        return ""

    async def _sifted(self, proposed: Operations) -> Operations:
        """Without the rules that fail alone beside one that does not. A right answer vouches for only one."""
        if len(proposed) < 2 or self._case.is_good:
            return proposed
        sound = []
        for each in proposed:
            passes = await self._passes(self._case, self._with(self._held_out(), (each,)))
            if passes and self._case.outputs:
                sound = [each]
                break
            if passes is not False:
                sound.append(each)
        kept = tuple(each for each in proposed if each in sound or each.type == "REMOVE" or not sound)
        self._notes += [_dropped_note(each, _NEEDLESS) for each in proposed if each not in kept]
        return kept

    def _target_of(self, operation: Operation) -> Bullet | None:
        rules = self._playbook.rules if operation.type != "ADD" else ()
        return next((rule for rule in rules if rule.id == operation.bullet_id), None)

    def _is_idle(self, operation: Operation) -> bool:
        before, after = self._playbook, self._with(self._playbook, (operation,))
        return before.prompt == after.prompt and len(before.rules) == len(after.rules)

    def _with(self, playbook: Playbook, operations: Operations) -> Playbook:
        draft = Draft(playbook, self._options, Source(by="feedback"))
        draft.apply(operations)
        draft.finish()
        return draft.playbook

    def _held_out(self, behind: Sequence[Example] = ()) -> Playbook:
        """Without the example of any case that is tried, so that one prompt serves them all."""
        return self._playbook.without(each.id for each in (self._case, *behind, *self._earlier))

    async def _try(self, operations: Operations, behind: Sequence[Example] = ()) -> Check:
        without = self._held_out(behind)
        return await self._check(self._with(without, operations), without, behind, is_rule=True)

    async def _check(
        self, changed: Playbook, before: Playbook, behind: Sequence[Example], *, is_rule: bool = False
    ) -> Check:
        """A rule can be dropped, so its check stops at the first case that it breaks."""
        fixes = await self._passes(self._case, changed)
        verdicts, held, broken = {self._case.id: fixes}, 0, []
        for case in (*behind, *self._earlier) if fixes is not False else ():
            if case.id in verdicts:
                continue
            try:
                verdicts[case.id] = passes = await self._passes(case, changed)
            except OutOfCalls as error:
                self._notes.append(error.failure.message)
                break
            if passes:
                held += 1
            elif passes is False and (
                await self._passes(case, before) or (is_rule and self._is_misled(case, changed, before))
            ):
                broken.append(title_of(case))
                if is_rule:
                    break
        known = {key: verdict for key, verdict in verdicts.items() if verdict is not None}
        was_right = bool(self._case.is_good)
        return Check(fixes, held, held + len(broken), tuple(broken), was_right=was_right, verdicts=known)

    def _is_misled(self, case: Example, changed: Playbook, before: Playbook) -> bool:
        """A case that needs its example is wrong either way. A new wrong answer shows a rule against it."""
        has_example = case.id in self._playbook.examples_in_force
        return has_example and self._gist(case, changed) != self._gist(case, before)

    async def _passes(self, case: Example, playbook: Playbook) -> bool | None:
        key = case.id, playbook.digest
        if key not in self._verdicts:
            self._verdicts[key] = await self._trial(case, playbook) if self._options.max_check_calls else None
        return self._verdicts[key]


def _usual_cases(agent: Agent, case: Example) -> int:
    """Holding an example out has a local model read the rest again, which a bare thumbs-up is not worth."""
    if not agent.endpoint.provider.is_local:
        return _EARLIER_CASES
    return 0 if case.is_good and not case.comment else _ON_A_LOCAL_MODEL


def _left_note(rule: Bullet) -> str:
    return f'The teacher would have replaced this rule, but no case shows that it may go: "{rule.text}"'


def _dropped_note(operation: Operation, cause: str) -> str:
    return f'Not kept, as {cause}: "{operation.content}"'
