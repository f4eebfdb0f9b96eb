"""The SQLite store of conversations and of everything that their tasks did."""

from axcrew_tui.engine.record.recorder import Recorder
from axcrew_tui.engine.record.store import ConversationSummary, Store
from axcrew_tui.engine.record.tasks import TaskSummary

__all__ = ["ConversationSummary", "Recorder", "Store", "TaskSummary"]
