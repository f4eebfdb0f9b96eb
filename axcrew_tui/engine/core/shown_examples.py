"""The playbook's examples in a request. They come from other tasks, so a record can give them up again."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from axcrew_tui.engine.core.messages import ModelRequest

BEFORE_EACH = "\n\nExample:\n"  # no example has it inside
LEFT_OUT = "(Left out: it is from another task.)"


def examples_in(request: ModelRequest) -> Iterator[tuple[str, str, str]]:
    """Each one's part of the instructions, its id and its text."""
    for part, ids in request.examples.items():
        texts = request.instructions.get(part, "").split(BEFORE_EACH)[1:]
        yield from ((part, *pair) for pair in zip(ids, texts, strict=False))


def without_examples(request: ModelRequest, unwanted: Collection[str] | None = None) -> ModelRequest:
    """By default without all, and without the comments that were kept as rules. Their ids stay."""
    request = _without_comments(request, request.comments if unwanted is None else unwanted)
    instructions = dict(request.instructions)
    for part, ids in request.examples.items():
        if part in instructions:
            heading, *texts = instructions[part].split(BEFORE_EACH)
            pairs = zip(ids, texts, strict=False)
            kept = (LEFT_OUT if unwanted is None or key in unwanted else text for key, text in pairs)
            instructions[part] = BEFORE_EACH.join([heading, *kept])
    return replace(request, instructions=instructions)


def _without_comments(request: ModelRequest, unwanted: Collection[str]) -> ModelRequest:
    if not (gone := {key: text for key, text in request.comments.items() if key in unwanted}):
        return request
    texts = set(gone.values())
    lines = request.instructions["playbook"].split("\n")
    prompt = "\n".join(f"- {LEFT_OUT}" if line.removeprefix("- ") in texts else line for line in lines)
    return replace(
        request,
        instructions=request.instructions | {"playbook": prompt},
        playbook={
            name: [LEFT_OUT if r in texts else r for r in rules] for name, rules in request.playbook.items()
        },
        comments=request.comments | dict.fromkeys(gone, LEFT_OUT),
    )
