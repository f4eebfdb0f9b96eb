"""The line that names a screen's keys."""

from rich.text import Text
from textual.binding import ActiveBinding, Binding

from axcrew_tui.ui.widgets.frames import Bar, spread
from axcrew_tui.ui.widgets.theme import palette_of


class Footer(Bar):
    """The keys that work now. Textual's own mounts a widget for each, whenever the focus moves."""

    DEFAULT_CSS = "Footer { dock: bottom; }"

    def __init__(self, *least_needed: str) -> None:
        """Those keys leave a full footer, in their order."""
        super().__init__()
        self._least_needed = least_needed

    def on_mount(self) -> None:
        self.auto_links = False
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.refresh())

    def render(self) -> Text:
        palette_key, by_label = self.app.COMMAND_PALETTE_BINDING, dict[str, Binding]()
        order = {each.key: at for at, each in enumerate(Binding.make_bindings(self.screen.BINDINGS), 1)}
        order |= {each.key: len(order) + 1 for each in Binding.make_bindings(self.app.BINDINGS)}

        def place(active: ActiveBinding) -> int:
            """A pane's own keys come first."""
            return order.get(active.binding.key, 0) if active.node in (self.screen, self.app) else 0

        for active in sorted(self.screen.active_bindings.values(), key=place):
            if active.binding.show or active.binding.key == palette_key:
                by_label.setdefault(active.binding.description, active.binding)
        labels = {binding.key: self._label(binding) for binding in by_label.values()}
        for key in self._least_needed:
            if sum(len(label) + 2 for label in labels.values()) - 2 > self.size.width:
                labels.pop(key, None)
        right = labels.pop(palette_key, Text())
        return spread(Text("  ").join(labels.values()), right, self.size.width)

    def _label(self, binding: Binding) -> Text:
        palette = palette_of(self.app.current_theme)
        key = (self.app.get_key_display(binding), f"bold {palette.accent}")
        meta = {"@click": f"app.simulate_key({binding.key!r})"}
        return Text.assemble(key, (f" {binding.description}", palette.muted), meta=meta)
