from axcrew_tui.ui.panes.playbook.pane import PlaybookPane

__all__ = ["PlaybookPane"]
