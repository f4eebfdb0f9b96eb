"""A REST API as a function: PokéAPI, which needs no key."""

import re
import unicodedata
from collections.abc import Mapping
from typing import Any

import aiohttp


async def get_pokemon(name: str, env: Mapping[str, str]) -> dict[str, Any]:
    """The facts about one Pokémon, by its name or number."""
    base_url = env.get("POKEAPI_URL", "https://pokeapi.co/api/v2").rstrip("/")
    async with (
        aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(20), trust_env=True) as session,
        session.get(f"{base_url}/pokemon/{_slug(name)}") as response,
    ):
        if response.status == 404:
            raise LookupError(f"There is no Pokémon '{name}'.")
        response.raise_for_status()
        pokemon = await response.json()
    # The whole reply would fill a model's context, so it gets only what it needs.
    return {
        "name": pokemon["name"],
        "number": pokemon["id"],
        "types": [slot["type"]["name"] for slot in pokemon["types"]],
        "abilities": [slot["ability"]["name"] for slot in pokemon["abilities"]],
        "heightMetres": pokemon["height"] / 10,
        "weightKg": pokemon["weight"] / 10,
    }


def _slug(name: str) -> str:
    """Mr. Mime is mr-mime, and #025 is 25. No name can lead to another path."""
    letters = re.sub(r"[^a-z0-9 -]", "", unicodedata.normalize("NFKD", name).lower())
    if not (slug := "-".join(letters.split()).lstrip("0")):
        raise ValueError("Give an English name or a number.")
    return slug
