"""Code as highlighted rows."""

from functools import cache, lru_cache
from typing import TYPE_CHECKING

from rich.segment import Segment
from rich.style import Style

from axcrew_tui.ui.transcript.look import Inks
from axcrew_tui.ui.transcript.rows import Row, span, wrap

if TYPE_CHECKING:
    from pygments.lexer import Lexer


def code_rows(code: str, language: str, width: int, inks: Inks) -> list[Row]:
    lexer = _lexer(language.lower())
    if lexer is None:
        spans = [span(code, inks.text)]
    else:
        spans = [span(text, _token_style(kind, inks)) for kind, text in lexer.get_tokens(code)]
    padding = (Segment(" ", inks.surface),)
    return [Row(row.body, padding, fill=inks.surface, end=row.end) for row in wrap(spans, width - 2)]


@lru_cache(maxsize=64)
def _lexer(language: str) -> "Lexer | None":
    from pygments.lexers import get_all_lexers, get_lexer_by_name

    # Asked for a name that it lacks, pygments searches every installed package, which is slow.
    if not any(language in aliases for _, aliases, _, _ in get_all_lexers(plugins=False)):
        return None
    return get_lexer_by_name(language, stripnl=False)


@cache
def _token_style(kind: tuple[str, ...], inks: Inks) -> Style:
    blue, orange, teal, pink, *_ = (Style(color=colour) for colour in inks.palette.agents)
    styles = {
        "Comment": inks.aside,
        "Keyword": inks.accent,
        "Keyword.Constant": orange,
        "Keyword.Type": teal,
        "Operator": pink,
        "Operator.Word": inks.accent,
        "Punctuation": inks.muted,
        "Literal.String": inks.success,
        "Literal.Number": orange,
        "Name.Attribute": blue,
        "Name.Builtin": teal,
        "Name.Class": inks.warning,
        "Name.Decorator": pink,
        "Name.Exception": inks.warning,
        "Name.Function": blue,
        "Name.Tag": blue,
        "Generic.Deleted": inks.error,
        "Generic.Error": inks.error,
        "Generic.Heading": inks.heading,
        "Generic.Inserted": inks.success,
        "Generic.Subheading": inks.accent,
        "Generic.Traceback": inks.muted,
    }
    return styles.get(".".join(kind[:2])) or styles.get(".".join(kind[:1]), inks.text)
