from axcrew_tui.ui.panes.flow.pane import FlowPane

__all__ = ["FlowPane"]
