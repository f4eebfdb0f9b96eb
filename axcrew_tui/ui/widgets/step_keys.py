"""The keys of the selected step, which are the same in the chat, the trace and the inspector."""

from textual.binding import Binding


def _key(keys: str, action: str, label: str = "", shown_as: str | None = None) -> Binding:
    return Binding(keys, f"screen.step('{action}')", label, show=bool(label), key_display=shown_as)


STEP_KEYS = [
    _key("o", "origin", "Origin"),
    _key("f", "fork", "Fork"),
    _key("t", "try", "Try"),
    _key("b", "break", "Break"),
    _key("c,y", "copy", "Copy"),
    _key("C", "curl"),
    _key("plus,equals_sign", "good", "Good", "+"),
    _key("minus", "bad", "Bad", "-"),
    _key("d", "compare"),
]
STEP_HELP = """\
| `o` | Origin: where a value of this step came from |
| `f` | Fork the task at this step |
| `t` | Try another prompt or model on its model call |
| `b` | Set or clear a breakpoint on steps like this one |
| `c` `C` | Copy its result; copy a model call as `curl` |
| `+` `-` | Rate its agent's answer, and teach the crew |
| `d` | Compare the task with its original, or with the task before |
"""
