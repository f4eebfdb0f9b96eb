"""`eval`: the score of a crew on some rows."""

from axcrew_tui.engine.data.ablation import Confirm, ablate
from axcrew_tui.engine.data.bench import Bench, Job
from axcrew_tui.engine.data.report import Report
from axcrew_tui.engine.runner import Runner


async def evaluate(runner: Runner, job: Job, confirm_ablation: Confirm | None = None) -> Report:
    """With `confirm_ablation`, it goes on to score the rows without each bullet, if that agrees."""
    bench = Bench(runner, job)
    async with bench.opened("eval"):
        rows = bench.rows
        if unscored := len(rows) - len(rows.scorable):
            bench.warn(f"Rows that have only a comment cannot be scored, and are left out: {unscored:,}.")
        if confirm_ablation:
            await bench.approve_reruns()
        bench.begin("Scoring", len(rows.scorable))
        await bench.score(rows.scorable, bench.playbooks, bench.report.scores)
        if confirm_ablation:
            await ablate(bench, confirm_ablation)
    return bench.report
