"""The tables of whatever results there are: unseen rows that are right, and tokens spent on learning."""

from collections.abc import Callable

TITLES = {
    "bare": "Bare",
    "thumbs": "Our thumbs",
    "examples": "Plain examples",
    "nearest": "Nearest, no model",
    "labeled": "DSPy LabeledFewShot",
    "bootstrap": "DSPy BootstrapFewShot",
    "gepa": "DSPy GEPA",
}
Results = dict[str, dict[str, dict]]  # by task, then by column


def tables(results: Results) -> str:
    parts = [_table("Unseen rows right", results, _score), _table("Tokens to learn", results, _tokens)]
    budgets = [f"{task} {done['gepa']['budget']}" for task, done in results.items() if "gepa" in done]
    if budgets:
        parts.append(f"GEPA's budget of metric calls: {', '.join(budgets)}.")
    return "\n\n".join(parts)


def _table(corner: str, results: Results, cell: Callable[[list[dict]], str]) -> str:
    def line(title: str, tasks: list[dict[str, dict]]) -> list[str]:
        return [title] + [
            cell([done[column] for done in tasks]) if all(column in done for done in tasks) else "not run"
            for column in TITLES
        ]

    lines = [[corner, *TITLES.values()], ["---"] * (len(TITLES) + 1)]
    lines += [line(task, [done]) for task, done in results.items()]
    lines.append(line("All", list(results.values())))
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _score(results: list[dict]) -> str:
    rows = [row for result in results for row in result["test"]]
    return f"{sum(row['right'] for row in rows)}/{len(rows)}"


def _tokens(results: list[dict]) -> str:
    spent = [result["tokens"]["learning"] for result in results]
    return f"{sum(each.get('prompt', 0) + each.get('completion', 0) for each in spent):,}"
