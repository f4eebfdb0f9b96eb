"""`playbook`: print an agent's playbook, or undo its last change."""

import click

from axcrew_tui.cli import completion
from axcrew_tui.cli.terminal import print_json


@click.command(short_help="Print an agent's playbook, or undo its last change.")
@click.argument("crew", shell_complete=completion.crews)
@click.argument("agent", default="", shell_complete=completion.agents)
@click.option("--json", "as_json", is_flag=True, help="Print it in ax-crew's file format.")
@click.option("--history", is_flag=True, help="Print each change, with the task and comment behind it.")
@click.option("--undo", is_flag=True, help="Take back the last change; again, the one before.")
@click.option("--adopt", "orphan", metavar="FILE", help="Take over that playbook, as after a rename.")
def playbook(crew: str, agent: str, as_json: bool, history: bool, undo: bool, orphan: str | None) -> None:
    """Print the playbook of AGENT in CREW. A crew of one agent needs no AGENT."""
    if as_json + history + undo + bool(orphan) > 1:
        raise click.UsageError("Choose one of --json, --history, --undo and --adopt.")
    import asyncio

    from axcrew_tui.cli.lessons import print_change, print_history
    from axcrew_tui.engine.learning.adoption import adopt
    from axcrew_tui.engine.playbook.showing import budget_use
    from axcrew_tui.engine.playbook.store import PlaybookStore
    from axcrew_tui.engine.run.loader import load_named_crew
    from axcrew_tui.text.display import one_line

    definition = load_named_crew(crew)
    if not agent and len(definition.agents) > 1:
        raise click.UsageError(one_line(f"Name the agent: {', '.join(definition.agents)}.", 1000))
    config = definition.agent(agent or definition.entry)
    if orphan:
        path = asyncio.run(adopt(definition, config.name, orphan))
        click.echo(one_line(f"{config.name} has the playbook now, in {path}", 1000))
        return
    store = PlaybookStore(definition, config)
    store.is_saved = True  # asked for by name, so autoPersist has no say
    book = asyncio.run(store.fetch())
    if as_json:
        print_json(book.to_data(), indent=2)
    elif undo:
        print_change(asyncio.run(store.undo()))
    elif history:
        print_history(definition, store)
    elif not any(book.sections.values()):
        click.echo('The playbook is empty. To teach it: axcrew-tui feedback last --down -m "the rule"')
    else:
        for section, bullets in book.sections.items():
            if bullets:
                click.secho(one_line(section), bold=True)
            for bullet in bullets:
                marks = (" pinned" if bullet.is_pinned else "") + (" muted" if bullet.is_muted else "")
                counts = f"▲{bullet.helpful_count} ▼{bullet.harmful_count}{marks}"
                lines = bullet.content.splitlines() if bullet.is_example else [bullet.content]
                text = "\n    ".join(one_line(line, 5000) for line in lines)
                click.echo(
                    f"  - {text}  {click.style(marks.strip() if bullet.is_example else counts, dim=True)}"
                )
        use = budget_use(book, store.options).replace("~", "about ")
        click.echo(one_line(f"{use[0].upper()}{use[1:]}, in {store.path}", 1000))
        if book.examples and not store.options.examples:
            click.echo("No prompt has the examples, as ace.options.examples is false.")
        elif book.examples and store.keeps_examples_apart:
            click.echo(
                "New examples stay on this computer. ace.persistence.shareExamples puts them in that file."
            )
