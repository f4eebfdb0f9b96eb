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
Operations = tuple[Operation, ...]
_EARLIER_CASES, _ON_A_LOCAL_MODEL = 6, 3
_MOST_BEHIND = 8  # with more, trying them all would use the calls up


@dataclass(frozen=True, slots=True)
class Choice:
    operations: Operations
    check: Check
    notes: tuple[str, ...] = ()


def title_of(case: Example) -> str:
    return cut(" ".join(values_text(case.inputs).split()), 60)


class Checker:
    """The check of one lesson. `playbook` has the case's example already, unless there is none."""

    def __init__(self, agent: Agent, playbook: Playbook, case: Example, cases: Cases, trial: Trial) -> None:
        self._options, self._playbook, self._case = agent.config.ace.options, playbook, case
        self._cases, self._trial = cases, trial
        most = self._options.check_cases
        self._earlier = cases.nearest(case, _usual_cases(agent, case) if most is None else most)
        self._verdicts: dict[tuple[str, str], bool | None] = {}
        self._notes: list[str] = []
        self.has_example = case.id in playbook.examples_in_force

    async def example_alone(self) -> Check:
        """Only here does a case run with its own example, as that is the change."""
        try:
            without = self._playbook.without(each.id for each in self._earlier)
            check = await self._check(without, without.without([self._case.id]), ())
        except OutOfCalls as error:
            self._notes.append(error.failure.message)
            check = Check(was_right=bool(self._case.is_good))
        verdicts = check.verdicts | {self._case.id: bool(self._case.is_good)}
        return replace(check, is_by_example=True, verdicts=verdicts)

    async def choose(self, proposed: Operations, words: str) -> Choice:
        """In turn: the teacher's operations, the example alone, and the user's own words as a rule."""
        check = Check(was_right=bool(self._case.is_good))
        # Such as a repeat, or a change of a pinned bullet. They only leave a count or a note.
        idle = tuple(each for each in proposed if self._is_idle(each))
        try:
            if choice := await self._of_teacher(tuple(each for each in proposed if each not in idle)):
                return self._chosen(idle + choice.operations, choice.check)
            if self.has_example:
                check = await self.example_alone()
                if check.fixes is not False:
                    return self._chosen(idle, check)
            said = (Operation("ADD", words),)
            if 0 < len(words) <= LONGEST_BULLET and not self._is_idle(*said):
                worded = await self._try(said)
                if not worded.broken and (worded.fixes or (worded.fixes is None and not self.has_example)):
                    return self._chosen(idle + said, worded)
            if not self.has_example and any(verdict is not None for verdict in self._verdicts.values()):
                check = replace(check, fixes=check.was_right, verdicts={self._case.id: check.was_right})
        except OutOfCalls as error:
            self._notes.append(error.failure.message)
        return self._chosen(idle, check)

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

        def stands(choice: Choice, allowed: Sequence[Operation]) -> bool:
            cases = [self._case, *(case for each in allowed for case in behind[each])]
            return not choice.check.broken and all(choice.check.verdicts.get(case.id) for case in cases)

        if not proposed:
            return None
        if not changes and (single := await self._one_of(proposed)):
            return single
        if provable and stands(choice := await changing(provable), provable):
            self._notes += choice.notes
            return choice
        added = await changing(())
        if added.check.fixes is not False and not added.check.broken:
            self._notes += added.notes
            return added
        for each in changes if added.check.fixes is False else ():
            if each not in provable and stands(choice := await changing([each]), [each]):
                self._notes += choice.notes
                return choice
        self._notes += [_dropped_note(each, added.check) for each in added.operations] or added.notes
        return None

    async def _one_of(self, added: Operations) -> Choice | None:
        """Of several new rules, one that gives the right answer alone. The case cannot vouch for the rest."""
        is_telling = len(added) > 1 and self._case.outputs and not self._case.is_good
        for each in added if is_telling else ():
            check = await self._try((each,))
            if check.fixes and not check.broken:
                rest = (other.content for other in added if other is not each)
                self._notes += [f'Not kept, as the answer is right without it: "{text}"' for text in rest]
                return Choice((each,), check)
        return None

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

    async def _try(self, operations: Operations, behind: Sequence[Example] = ()) -> Check:
        """Without the example of any case that is tried, so that one prompt serves them all."""
        without = self._playbook.without(each.id for each in (self._case, *behind, *self._earlier))
        return await self._check(self._with(without, operations), without, behind, stops=True)

    async def _check(
        self, changed: Playbook, before: Playbook, behind: Sequence[Example], *, stops: bool = False
    ) -> Check:
        """A candidate that can be dropped `stops` at the first case that it breaks."""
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
            elif passes is False and await self._passes(case, before):
                broken.append(title_of(case))
                if stops:
                    break
        known = {key: verdict for key, verdict in verdicts.items() if verdict is not None}
        was_right = bool(self._case.is_good)
        return Check(fixes, held, held + len(broken), tuple(broken), was_right=was_right, verdicts=known)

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


def _dropped_note(operation: Operation, check: Check) -> str:
    cause = f'broke "{check.broken[0]}"' if check.broken else "did not give the right answer"
    return f'Not kept, as it {cause}: "{operation.content}"'
