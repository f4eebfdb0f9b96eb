from axcrew_tui.ui.panes.state.pane import StatePane

__all__ = ["StatePane"]
