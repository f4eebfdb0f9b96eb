"""Which bullets earn their place: the rows are scored without each."""

import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.files import write_private
from axcrew_tui.engine.base.folders import data_folder
from axcrew_tui.engine.config.schema import AceOptions
from axcrew_tui.engine.core.usage import Cost
from axcrew_tui.engine.evals.eval_run import EvalRun
from axcrew_tui.engine.evals.report import Effect
from axcrew_tui.engine.evals.result_cache import digest
from axcrew_tui.engine.evals.scores import Scores
from axcrew_tui.engine.playbook.playbook import Bullet, Playbook
from axcrew_tui.engine.playbook.showing import examples_fit
from axcrew_tui.engine.playbook.store import PlaybookStore


@dataclass(frozen=True, slots=True)
class Estimate:
    rows: int
    bullets: int
    cost: Cost


Confirm = Callable[[Estimate], Awaitable[bool]]


async def ablate(eval_run: EvalRun, confirm: Confirm) -> None:
    report, indexes, playbooks = eval_run.report, eval_run.rows.scorable, eval_run.playbooks
    options = {agent: eval_run.runner.agents[agent].config.ace.options for agent in playbooks}
    bullets = [(agent, each) for agent, book in playbooks.items() for each in _parts(book, options[agent])]
    if not bullets:
        eval_run.warn("There are no bullets to leave out: the playbook is empty.")
        return
    once, times = report.scores.cost, len(bullets)
    cost = Cost(once.prompt * times, once.completion * times, once.complete)
    if not await confirm(Estimate(len(indexes), times, cost)):
        report.is_declined = True
        return
    eval_run.begin("Leaving out each bullet", len(indexes) * times)
    for agent, (bullet, ids) in bullets:
        without = playbooks | {agent: playbooks[agent].without(ids)}
        gain = report.score - (await eval_run.score(indexes, without, Scores())).score
        report.effects.append(Effect(agent, bullet.id, bullet.content, round(gain, 9)))
    for agent in dict(bullets):
        gains = {e.bullet_id: [digest(e.content), e.gain] for e in report.effects if e.agent == agent}
        try:
            write_private(_path(eval_run.runner.agents[agent].playbook_store), json.dumps(gains))
        except CrewError as error:
            eval_run.warn(str(error))


def _parts(playbook: Playbook, options: AceOptions) -> list[tuple[Bullet, list[str]]]:
    """What is left out at a time. Examples past the budget are too many to try one by one."""
    examples = playbook.examples_in_force if options.examples else {}
    rules = [(bullet, [bullet.id]) for bullet in playbook.rules if not bullet.is_muted]
    if examples and not examples_fit(playbook, options):
        return [*rules, (Bullet(id="examples", content=f"All {len(examples):,} examples"), list(examples))]
    return [*rules, *((bullet, [key]) for key, bullet in examples.items())]


def saved_ablation(playbook_store: PlaybookStore) -> dict[str, float]:
    """The latest gains by bullet id, of the bullets whose text is unchanged since."""
    try:
        saved = json.loads(_path(playbook_store).read_bytes())
        bullets = (each for each in playbook_store.load().bullets() if each.id in saved)
        # Release 0.1 saved the text itself.
        return {
            b.id: float(saved[b.id][1]) for b in bullets if saved[b.id][0] in (digest(b.content), b.content)
        }
    except (OSError, ValueError, TypeError, LookupError, CrewError):
        return {}


def _path(playbook_store: PlaybookStore) -> Path:
    return data_folder() / "ablations" / f"{digest(playbook_store.path.absolute())}.v1.json"
