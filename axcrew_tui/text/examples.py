"""An example in a few lines, for the lesson's card and the playbook's pane."""

from axcrew_tui.engine.playbook.example import calls_text, values_text
from axcrew_tui.engine.playbook.playbook import Bullet


def example_parts(bullet: Bullet) -> dict[str, str]:
    """Its `input`, `answer` and `comment`, where it has them. One that was rewritten by hand is all input."""
    example = bullet.example
    if example is None or bullet.content != example.text:
        return {"input": bullet.content}
    answer = " → ".join(filter(None, [calls_text(example.calls), values_text(example.outputs)]))
    parts = {"answer": answer and f"→ {answer}", "comment": example.comment and f"“{example.comment}”"}
    return {"input": values_text(example.inputs) or "(no input)"} | {
        k: text for k, text in parts.items() if text
    }
