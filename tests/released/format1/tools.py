def find_order(number: int, state) -> dict:
    """Find an order."""
    print("Looking for", number)
    if number != 7:
        raise LookupError(f"There is no order {number}.")
    state["order"] = {"number": number, "items": ["teapot"]}
    return {"total": 12.5}
