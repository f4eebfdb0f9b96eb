"""The baseline: Textual's own widgets, as its manual uses them. Enter streams a reply from the given URL."""

import json
import sys

from textual import work
from textual.app import App, ComposeResult
from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.widgets import DataTable, Markdown, TextArea, Tree


class Baseline(App[None]):
    AUTO_FOCUS = "TextArea"
    BINDINGS = [Binding("enter", "send", priority=True)]
    CSS = """
    Tree { dock: left; width: 27; }
    DataTable { dock: right; width: 39; height: 100%; }
    TextArea { height: auto; max-height: 10; }
    """

    def compose(self) -> ComposeResult:
        yield Tree("Crews")
        yield DataTable()
        yield VerticalScroll(Markdown())
        yield TextArea()

    def on_mount(self) -> None:
        self.query_one(Tree).root.expand().add_leaf("Helper")
        self.query_one(DataTable).add_columns("Metrics", "Tokens")
        self.query_one(DataTable).add_row("Helper", 0)
        self.query_one(VerticalScroll).anchor()

    @work
    async def action_send(self) -> None:
        import aiohttp

        body = {"stream": True, "messages": [{"role": "user", "content": self.query_one(TextArea).text}]}
        self.query_one(TextArea).clear()
        stream = Markdown.get_stream(self.query_one(Markdown))
        async with aiohttp.request("POST", f"{sys.argv[1]}/chat/completions", json=body) as response:
            async for line in response.content:
                if line.startswith(b"data: {"):
                    for choice in json.loads(line[5:])["choices"]:
                        await stream.write(choice["delta"].get("content") or "")
        await stream.stop()


if __name__ == "__main__":
    Baseline().run()
