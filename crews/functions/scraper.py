"""The text of a web page. A model chooses the address, so it must not lead into the user's own network."""

import asyncio
import errno
import re
import socket
from collections.abc import Mapping
from contextlib import suppress
from html.parser import HTMLParser
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

import aiohttp

MAX_SECONDS, MAX_BYTES, MAX_CHARACTERS = 20, 2_000_000, 8_000
NAT64 = ip_network("64:ff9b::/96")


async def read_page(url: str, env: Mapping[str, str]) -> str:
    """The text of a web page."""

    def open_socket(target: aiohttp.AddrInfoType) -> socket.socket:
        # Each connection passes here after its name is looked up, so no redirect or DNS answer gets by.
        family, kind, protocol, _, (host, port, *_) = target
        check_address(str(host), int(port), env.get("SCRAPER_ALLOW", ""))
        return socket.socket(family, kind, protocol)

    async with (
        aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(socket_factory=open_socket),
            timeout=aiohttp.ClientTimeout(MAX_SECONDS),
        ) as session,
        session.get(url if "://" in url else f"https://{url}", raise_for_status=True) as response,
    ):
        if not re.search(r"^text/|json$|xml$", response.content_type):
            raise ValueError(f"The page is {response.content_type}, not text.")
        try:
            content = await response.content.readexactly(MAX_BYTES)
        except asyncio.IncompleteReadError as shorter:
            content = shorter.partial
    text = _decode(content, response.charset)
    if "html" in response.content_type:
        text = await asyncio.to_thread(_Reader().read, text)
    is_cut = len(text) > MAX_CHARACTERS or len(content) == MAX_BYTES
    return text[:MAX_CHARACTERS] + ("\n[The rest is left out.]" if is_cut else "")


def check_address(host: str, port: int, allowed: str) -> None:
    """Refuse all but public addresses and the `allowed` ones: addresses, networks and address:port."""
    address = ip_address(host)
    if isinstance(address, IPv6Address):  # it may carry an IPv4 address
        translated = IPv4Address(address.packed[-4:]) if address in NAT64 else None
        address = address.ipv4_mapped or address.sixtofour or translated or address
    is_special = address.is_multicast or address.is_reserved or getattr(address, "is_site_local", False)
    if address.is_global and not is_special:
        return
    place = f"{address}:{port}" if address.version == 4 else f"[{address}]:{port}"
    for entry in allowed.replace(",", " ").split():
        with suppress(ValueError):  # not a network
            if entry == place or address in ip_network(entry, strict=False):
                return
    advice = f"Only the user can allow it, with SCRAPER_ALLOW={place}"
    raise PermissionError(errno.EACCES, f"{address} is not a public address. {advice}")


def _decode(content: bytes, charset: str | None) -> str:
    in_page = re.search(rb"<(?:meta[^>]+charset|\?xml[^>]+encoding)=[\"']?([\w-]+)", content[:2048], re.I)
    declared = charset or (in_page[1].decode() if in_page else "utf-8")
    try:
        return content.decode(declared, "replace").removeprefix("\ufeff")
    except LookupError:
        return content.decode("utf-8-sig", "replace")


class _Reader(HTMLParser):
    HIDDEN = {"script", "style", "template", "svg", "nav"}
    INLINE = {"a", "abbr", "b", "code", "em", "i", "mark", "small", "span", "strong", "sub", "sup", "u"}

    def read(self, html: str) -> str:
        self._pieces: list[str] = []
        self._hidden = 0
        self.feed(html + "\n")
        lines = (" ".join(line.split()) for line in "".join(self._pieces).split("\n"))
        return "\n".join(filter(None, lines))

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self._pass(tag, 1)

    def handle_endtag(self, tag: str) -> None:
        self._pass(tag, -1)

    def handle_data(self, data: str) -> None:
        if not self._hidden:
            self._pieces.append(data.replace("\n", " "))

    def _pass(self, tag: str, depth: int) -> None:
        if tag in self.HIDDEN:
            self._hidden = max(0, self._hidden + depth)
        if tag not in self.INLINE:
            self._pieces.append("\n")
