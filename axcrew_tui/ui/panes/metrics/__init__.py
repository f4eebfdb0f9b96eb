from axcrew_tui.ui.panes.metrics.pane import MetricsPane

__all__ = ["MetricsPane"]
