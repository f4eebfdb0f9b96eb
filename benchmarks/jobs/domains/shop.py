"""An online shop for homeware: its products, customers, orders and parcels."""

EFFECTS: list[list] = []

PRODUCTS = {  # name, price, units in stock, warehouse
    "PR-6H28": ("Copper Kettle", 64.9, 37, "Dayton"),
    "PR-4N73": ("Wool Blanket", 89.5, 14, "Reno"),
    "PR-8C51": ("Desk Lamp", 42.25, 58, "Tulsa"),
    "PR-2V96": ("Cast Iron Pan", 33.75, 126, "Dayton"),
    "PR-7K34": ("Linen Apron", 27.4, 19, "Reno"),
}
CUSTOMERS = {"CU-58T3": "Hannah Weiss", "CU-91B6": "Marcus Oyelaran", "CU-34L8": "Ines Carvalho"}
ORDERS = {  # customer, product, quantity, status, parcel
    "OR-73K9": ["CU-58T3", "PR-6H28", 1, "shipped", "TR-5519Q"],
    "OR-26D4": ["CU-58T3", "PR-7K34", 3, "processing", None],
    "OR-85W2": ["CU-91B6", "PR-4N73", 2, "shipped", "TR-8042M"],
    "OR-49F7": ["CU-91B6", "PR-8C51", 4, "processing", None],
    "OR-61X5": ["CU-34L8", "PR-2V96", 3, "delivered", "TR-3367J"],
    "OR-38N1": ["CU-34L8", "PR-8C51", 2, "shipped", "TR-7206Z"],
    "OR-94G6": ["CU-34L8", "PR-4N73", 1, "processing", None],
}
PARCELS = {
    "TR-5519Q": {"carrier": "Swiftpost", "last_seen": "Toledo", "days_to_arrival": 4},
    "TR-8042M": {"carrier": "Northline", "last_seen": "Boise", "days_to_arrival": 6},
    "TR-3367J": {"carrier": "Parcelhawk", "last_seen": "Savannah", "days_to_arrival": 0},
    "TR-7206Z": {"carrier": "Bluefreight", "last_seen": "Memphis", "days_to_arrival": 5},
}


def find_product(name: str) -> dict:
    """Find a product by its name, and get its id and its price in dollars."""
    for product_id, (full_name, price, *_) in PRODUCTS.items():
        if _matches(name, full_name):
            return {"product_id": product_id, "name": full_name, "price": price}
    raise LookupError(f"The shop has no product called '{name}'.")


def get_stock(product_id: str) -> dict:
    """Get how many units of a product are in stock, and in which warehouse."""
    *_, units, warehouse = _get(PRODUCTS, product_id, "product", "find_product")
    return {"in_stock": units, "warehouse": warehouse}


def find_customer(name: str) -> dict:
    """Find a customer's id by their name."""
    for customer_id, full_name in CUSTOMERS.items():
        if _matches(name, full_name):
            return {"customer_id": customer_id, "name": full_name}
    raise LookupError(f"There is no customer called '{name}'.")


def list_orders(customer_id: str) -> list[dict]:
    """List a customer's orders, each with its id and item."""
    _get(CUSTOMERS, customer_id, "customer", "find_customer")
    return [
        {"order_id": order_id, "item": PRODUCTS[product_id][0]}
        for order_id, (owner, product_id, *_) in ORDERS.items()
        if owner == customer_id
    ]


def get_order(order_id: str) -> dict:
    """Get an order's item, quantity, total in dollars, status and tracking id."""
    _, product_id, quantity, status, tracking_id = _get(ORDERS, order_id, "order", "list_orders")
    item, price, *_ = PRODUCTS[product_id]
    total = round(price * quantity, 2)
    return {"item": item, "quantity": quantity, "total": total, "status": status, "tracking_id": tracking_id}


def track_parcel(tracking_id: str) -> dict:
    """Get a parcel's carrier, where it was last seen, and the days until it arrives."""
    return _get(PARCELS, tracking_id, "tracking", "get_order")


def cancel_order(order_id: str) -> dict:
    """Cancel an order that has not been shipped, and refund it."""
    order = get_order(order_id)
    if order["tracking_id"]:
        raise ValueError(f"Order {order_id} was {order['status']} and can no longer be cancelled.")
    ORDERS[order_id][3] = "cancelled"
    EFFECTS.append(["cancel_order", order_id])
    return {"cancelled": order_id, "refund": order["total"]}


def _matches(wanted, name):
    wanted, name = wanted.strip().lower().replace("-", " ").removesuffix("s"), name.lower()
    return bool(wanted) and (wanted in name or name in wanted)


def _get(table, key, what, source):
    if key not in table:
        raise LookupError(f"There is no {what} id '{key}'. {source} gives {what} ids.")
    return table[key]
