"""One input or output of a signature."""

from dataclasses import dataclass

MEDIA_TYPES = ("image", "audio", "file")
DECLINE_KEY = "cannotAnswer"  # in a reply, in place of the outputs
RANGE_TYPES = {"dateRange": "date", "datetimeRange": "datetime"}
TYPES = (
    "string",
    "number",
    "boolean",
    "json",
    "object",
    "date",
    "datetime",
    *RANGE_TYPES,
    "url",
    "code",
    "class",
    *MEDIA_TYPES,
)


@dataclass(frozen=True, slots=True)
class Field:
    """An input or output. In an array, the type and its constraints describe each item."""

    name: str
    type: str = "string"
    description: str = ""
    optional: bool = False
    internal: bool = False
    array: bool = False
    options: tuple[str, ...] = ()
    language: str = ""
    fields: tuple["Field", ...] = ()  # an object's members, or a range's start and end
    minimum: float | None = None  # a number's value, or a string's length
    maximum: float | None = None
    format: str = ""
    pattern: str = ""
    pattern_description: str = ""
    item_description: str = ""
    value_descriptions: tuple[tuple[str, str], ...] = ()
    cache: bool = False

    @property
    def type_label(self) -> str:
        name = f"code({self.language})" if self.language else self.type
        return f"{name}[]" if self.array else name

    @property
    def is_free_text(self) -> bool:
        """Whether other words could say the same, unlike a label or a number."""
        if self.type == "object" and self.fields:
            return any(each.is_free_text for each in self.fields)
        return self.kind in ("string", "code", "json", "object") and not self.pattern

    @property
    def is_text(self) -> bool:
        return self.type == "string" and not self.array

    @property
    def is_media(self) -> bool:
        return self.type in MEDIA_TYPES

    @property
    def kind(self) -> str:
        """The type, where a string with a format counts as the type that has that form."""
        return {"": self.type, "uri": "url", "date-time": "datetime"}.get(self.format, self.format)

    @property
    def bounds(self) -> str:
        """`min` and `max` in words, or nothing."""
        unit = " characters" if self.type == "string" else ""
        if self.minimum is None:
            return "" if self.maximum is None else f"at most {self.maximum}{unit}"
        if self.maximum is None:
            return f"at least {self.minimum}{unit}"
        return f"{self.minimum} to {self.maximum}{unit}"
