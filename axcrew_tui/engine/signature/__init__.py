"""Signatures: what an agent takes and gives, and how that is put to a model and read back."""

from axcrew_tui.engine.signature.errors import Declined, FieldError, SignatureError
from axcrew_tui.engine.signature.field import Field
from axcrew_tui.engine.signature.parser import parse_signature
from axcrew_tui.engine.signature.signature import Signature
from axcrew_tui.engine.signature.stream import FieldStream, field_text

DEFAULT_SIGNATURE = "message:string -> reply:string"

__all__ = [
    "DEFAULT_SIGNATURE",
    "Declined",
    "Field",
    "FieldError",
    "FieldStream",
    "Signature",
    "SignatureError",
    "field_text",
    "parse_signature",
]
