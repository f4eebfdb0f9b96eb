"""A crew on rows of data: scoring it, training it, and finding which bullets earn their place."""

from axcrew_tui.engine.runner import Runner


async def compile_where_asked(runner: Runner) -> None:
    """Serve `ace.compileOnStart`. A crew without it pays for none of this package's imports."""
    if asking := [name for name, agent in runner.agents.items() if agent.config.ace.compile_on_start]:
        from axcrew_tui.engine.data.compiling import compile_on_start

        await compile_on_start(runner, asking)
