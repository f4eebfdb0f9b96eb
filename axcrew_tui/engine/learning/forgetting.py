"""Removing what forgotten tasks have left outside the history."""

from collections.abc import Collection

from axcrew_tui.engine.playbook.forgetting import forget_examples


def forget_lessons(tasks: Collection[str]) -> set[str]:
    """Gives the ids of their examples. The embedded model's saved prompts may hold those, so they all go."""
    from axcrew_tui.engine.models.embedded import prefix_files

    examples = forget_examples(tasks)
    prefix_files.clear()
    return examples
