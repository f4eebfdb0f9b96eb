"""A smart home: its rooms, heating and devices."""

EFFECTS: list[list] = []

ROOMS = {  # name, square metres
    "RM-52K7": ("Kitchen", 16),
    "RM-87D3": ("Living room", 34),
    "RM-19V6": ("Bedroom", 18),
    "RM-63P2": ("Study", 11),
    "RM-45Z8": ("Garage", 27),
}
CLIMATES = {
    "RM-52K7": {"temperature": 22.4, "humidity": 57, "target": 20},
    "RM-87D3": {"temperature": 19.6, "humidity": 44, "target": 21.5},
    "RM-19V6": {"temperature": 17.8, "humidity": 52, "target": 16.5},
    "RM-63P2": {"temperature": 18.3, "humidity": 39, "target": 20.5},
    "RM-45Z8": {"temperature": 9.7, "humidity": 68, "target": 7},
}
DEVICES = {  # room, name, brand, watts when on, whether it is on
    "DV-38Q5": ["RM-52K7", "Coffee machine", "Brevanti", 1350, True],
    "DV-74M1": ["RM-52K7", "Dishwasher", "Halvor", 1800, False],
    "DV-26T9": ["RM-87D3", "Television", "Lumetra", 145, True],
    "DV-91C4": ["RM-87D3", "Floor lamp", "Norrsken", 24, False],
    "DV-57H2": ["RM-19V6", "Air purifier", "Aerolind", 38, True],
    "DV-83W6": ["RM-19V6", "Ceiling fan", "Ventora", 65, False],
    "DV-49B7": ["RM-63P2", "Printer", "Inkwell", 310, True],
    "DV-12X8": ["RM-63P2", "Monitor", "Pixara", 47, True],
    "DV-65F3": ["RM-45Z8", "Freezer", "Polarix", 215, True],
    "DV-30J9": ["RM-45Z8", "Dehumidifier", "Drymark", 420, False],
}


def find_room(name: str) -> dict:
    """Find a room by its name, and get its id and its size."""
    wanted = name.strip().lower().replace("_", " ")
    for room_id, (full_name, size) in ROOMS.items():
        if wanted and (wanted in full_name.lower() or full_name.lower() in wanted):
            return {"room_id": room_id, "name": full_name, "square_metres": size}
    rooms = ", ".join(full_name for full_name, _ in ROOMS.values())
    raise LookupError(f"There is no room called '{name}'. The rooms are: {rooms}.")


def read_climate(room_id: str) -> dict:
    """Get a room's temperature and thermostat target in Celsius, its humidity, and whether heating is on."""
    climate = _get(CLIMATES, room_id, "room", "find_room")
    return climate | {"heating": "on" if climate["temperature"] < climate["target"] else "off"}


def list_devices(room_id: str) -> list[dict]:
    """List the devices in a room, each with its id and name."""
    _get(ROOMS, room_id, "room", "find_room")
    return [{"device_id": key, "name": name} for key, (room, name, *_) in DEVICES.items() if room == room_id]


def get_device(device_id: str) -> dict:
    """Get a device's name, its brand, the watts that it draws when on, and whether it is on."""
    _, name, brand, watts, is_on = _get(DEVICES, device_id, "device", "list_devices")
    return {"name": name, "brand": brand, "watts": watts, "power": "on" if is_on else "off"}


def switch_device(device_id: str, on: bool) -> dict:
    """Switch a device on or off."""
    device = _get(DEVICES, device_id, "device", "list_devices")
    device[4] = on
    EFFECTS.append(["switch_device", device_id, on])
    return {"name": device[1], "power": "on" if on else "off"}


def set_thermostat(room_id: str, degrees: float) -> dict:
    """Set a room's thermostat target in Celsius."""
    _get(CLIMATES, room_id, "room", "find_room")["target"] = degrees
    EFFECTS.append(["set_thermostat", room_id, degrees])
    return {"room": ROOMS[room_id][0], "target": degrees}


def _get(table, key, what, source):
    if key not in table:
        raise LookupError(f"There is no {what} with the id '{key}'. {source} gives {what} ids.")
    return table[key]
