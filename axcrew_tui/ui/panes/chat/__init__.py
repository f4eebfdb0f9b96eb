from axcrew_tui.ui.panes.chat.pane import ChatPane

__all__ = ["ChatPane"]
