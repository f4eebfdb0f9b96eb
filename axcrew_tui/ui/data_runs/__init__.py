"""`/eval`, `/train` and `/ablate`."""

from axcrew_tui.ui.data_runs.starting import run_on_data

__all__ = ["run_on_data"]
