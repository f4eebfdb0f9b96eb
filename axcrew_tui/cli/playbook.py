"""`playbook`: print an agent's playbook, or undo its last change."""

import click

from axcrew_tui.cli import completion
from axcrew_tui.cli.terminal import print_json, tell


@click.command(short_help="Print an agent's playbook, or undo its last change.")
@click.argument("crew", metavar="CREW|SCRIPT", shell_complete=completion.crews)
@click.argument("agent", default="", shell_complete=completion.agents)
@click.option("--json", "as_json", is_flag=True, help="Print it in ax-crew's file format.")
@click.option("--prompt", is_flag=True, help="Print it as a system prompt gets it, to paste into a program.")
@click.option("--history", is_flag=True, help="Print each change, with the task and comment behind it.")
@click.option("--undo", is_flag=True, help="Take back the last change; again, the one before.")
@click.option("--adopt", "orphan", metavar="FILE", help="Take over that playbook, as after a rename.")
def playbook(
    crew: str, agent: str, as_json: bool, prompt: bool, history: bool, undo: bool, orphan: str | None
) -> None:
    """Print the playbook of AGENT in CREW, or in the SCRIPT of an attached program.

    Where there is only one, it needs no AGENT.
    """
    if as_json + prompt + history + undo + bool(orphan) > 1:
        raise click.UsageError("Choose one of --json, --prompt, --history, --undo and --adopt.")
    import asyncio

    from axcrew_tui.cli.lessons import print_change, print_history
    from axcrew_tui.cli.playbook_owner import owner_of
    from axcrew_tui.engine.base.outside_text import printable
    from axcrew_tui.engine.learning.adoption import adopt
    from axcrew_tui.engine.playbook.showing import budget_use, examples_fit
    from axcrew_tui.text.display import one_line

    definition, agent, store, prompt_of = owner_of(crew, agent)
    if orphan:
        if agent not in definition.agents:
            raise click.UsageError("A program's agent takes over a playbook with `attach --rename`.")
        path = asyncio.run(adopt(definition, agent, orphan))
        click.echo(one_line(f"{agent} has the playbook now, in {path}", 1000))
        return
    store.is_saved = True  # asked for by name, so autoPersist has no say
    book = asyncio.run(store.fetch())
    if as_json:
        print_json(book.to_data(), indent=2)
    elif prompt:
        click.echo(printable(text := prompt_of(book)), nl=bool(text))
        if not text:
            tell("The playbook adds nothing to the prompt.")
        if not examples_fit(book, store.options):
            tell("It has too many examples for one prompt, so only the pinned ones are here.")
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
        elif book.examples and store.keeps_examples_apart and definition.agents:
            click.echo(
                "New examples stay on this computer. ace.persistence.shareExamples puts them in that file."
            )
