"""The orders of a sample shop, in a SQLite file in the data folder."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, TypedDict

from axcrew_tui import State
from axcrew_tui.engine.base.folders import data_folder

NUMBER = re.compile(r"(?<![\d$€£])(?!20\d\d\b)\d{3,12}(?!\d|[.,]\d\d\b)")  # no price and no year
ANOTHER = re.compile(r"\b(another|other|second|different)\b", re.IGNORECASE)


class Found(TypedDict):
    number: int  # 0 where there is none
    order: str
    refunded: bool
    question: str


@contextmanager
def _orders() -> Iterator[sqlite3.Connection]:
    data_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
    with closing(sqlite3.connect(data_folder() / "helpdesk-orders.db")) as database, database:
        database.executescript(Path(__file__).with_name("orders.sql").read_text(encoding="utf-8"))
        database.row_factory = sqlite3.Row
        yield database


def find_order(message: str, state: State, answer: str = "") -> Found:
    """Look up the order that the customer names, or that the conversation is about."""
    with _orders() as database:
        orders = {row["number"]: row for row in database.execute("SELECT * FROM orders")}
    named = list(dict.fromkeys(map(int, NUMBER.findall(answer or message))))
    known = [number for number in named if number in orders]
    if not (named or answer) and _goes_on_about(state.get("number"), message, orders):
        known = [state["number"]]
    if len(known) == 1:
        number, item, cents, status = orders[known[0]]
        is_refunded = status == "refunded"
        order = f"Order {number}: one {item}, ${cents / 100:.2f}."
        order += (
            " It was refunded in full already." if is_refunded else f" It is {status}. It is not refunded."
        )
        return {"number": number, "order": order, "refunded": is_refunded, "question": ""}
    question = f"What is your order number? The sample orders are {min(orders)} to {max(orders)}."
    if known:
        question = f"One order at a time, please: {' or '.join(map(str, known))}?"
    elif named:
        question = f"There is no order {named[0]}. {question}"
    return {"number": 0, "order": "", "refunded": False, "question": question}


def _goes_on_about(earlier: Any, message: str, orders: dict[int, sqlite3.Row]) -> bool:
    words = re.findall(r"\w+", message.lower())
    spoken_of = {number for number, row in orders.items() if row["item"].split()[-1] in words}
    return earlier in list(orders) and spoken_of <= {earlier} and not ANOTHER.search(message)


def refund(number: int) -> dict[str, str]:
    """Pay an order's price back."""
    with _orders() as database:
        change = "UPDATE orders SET status = 'refunded' WHERE number = ? AND status != 'refunded'"
        is_new = database.execute(change, (number,)).rowcount
        order = database.execute("SELECT * FROM orders WHERE number = ?", (number,)).fetchone()
    if order is None:
        raise LookupError(f"There is no order {number}.")
    if not is_new:
        return {"reply": f"Order {number} was refunded already."}
    return {"reply": f"Order {number} is refunded: ${order['cents'] / 100:.2f} for the {order['item']}."}


def give_up() -> dict[str, str]:
    """Tell the customer that no order was found."""
    return {
        "reply": "Sorry, I could not find your order. Please write again with the number on your receipt."
    }
