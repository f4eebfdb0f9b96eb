from axcrew_tui.ui.panes.crews.pane import CrewsPane

__all__ = ["CrewsPane"]
