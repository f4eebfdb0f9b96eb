"""The functions of the task `tools`."""

from typing import Literal


def refund(order: int) -> str:
    """Pay back the whole price of an order."""
    return f"Refunded order {order}."


def give_credit(order: int, euros: int) -> str:
    """Give the customer of an order some store credit."""
    return f"Gave {euros} euros of credit for order {order}."


def resend(order: int, shipping: Literal["standard", "express"]) -> str:
    """Send an order again."""
    return f"Sent order {order} again, by {shipping} shipping."


def open_case(order: int, team: Literal["billing", "courier", "warehouse"]) -> str:
    """Ask a team to look into an order."""
    return f"Opened a case with the {team} team for order {order}."
