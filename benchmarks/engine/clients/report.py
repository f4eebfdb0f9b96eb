"""The typed output, for the peers that take a pydantic model."""

from pydantic import BaseModel


class Report(BaseModel):
    title: str
    answer: str
    score: int
