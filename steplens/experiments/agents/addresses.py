"""Where an agent may be: anywhere but on a link-local address, which is where clouds hand out credentials."""

import asyncio
import socket
from collections.abc import Iterable
from contextlib import suppress
from ipaddress import IPv6Address, ip_address, ip_network
from urllib.parse import urlsplit

import httpx

from steplens.schemas.errors import InvalidInput

# The first is link-local behind NAT64. The others are the metadata services that use other addresses.
_ALSO_REFUSED = tuple(map(ip_network, ("64:ff9b::a9fe:0/112", "fd00:ec2::/32", "fd20:ce::254", "100.100.100.200")))


def check_addresses(addresses: Iterable[str]) -> None:
    for text in addresses:
        address = ip_address(text)
        if isinstance(address, IPv6Address):
            address = address.ipv4_mapped or address
        if address.is_link_local or any(address in network for network in _ALSO_REFUSED):
            raise InvalidInput(f"{address} is a link-local or cloud metadata address, which an agent may not have")


def check_url(text: str) -> None:
    """Refuse what can be told without resolving a name. The message never quotes the URL, which may hold a secret."""
    try:
        url = httpx.URL(text)
        # Secrets are found with the other parser, so it has to read the URL too.
        is_usable = url.scheme in ("http", "https") and url.host and urlsplit(text).port != 0
        host = url.raw_host
    except httpx.InvalidURL, ValueError:
        is_usable = False
    if not is_usable:
        raise InvalidInput("the agent's URL must be http:// or https://, with a host")
    with suppress(socket.gaierror):
        check_addresses(str(found[4][0]) for found in socket.getaddrinfo(host, None, flags=socket.AI_NUMERICHOST))


async def resolve(host: bytes) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(each[4][0]) for each in found))


class CheckedTransport:
    """Posts to one URL. It connects to the very address that it checked, so a name cannot change in between.

    Beneath httpx's client, there are no redirects, proxies, cookies or logged URLs.
    """

    def __init__(self, url: httpx.URL, transport: httpx.AsyncBaseTransport) -> None:
        self._url = url
        self._transport = transport
        self._working: httpx.URL | None = None

    async def post(self, headers: dict[str, str], body: bytes) -> httpx.Response:
        if self._working:
            with suppress(httpx.ConnectError):
                return await self._post_to(self._working, headers, body)
        addresses = await resolve(self._url.raw_host)
        check_addresses(addresses)
        *others, last = (self._url.copy_with(host=address) for address in addresses)
        for url in others:
            with suppress(httpx.ConnectError):
                return await self._post_to(url, headers, body)
        return await self._post_to(last, headers, body)

    async def close(self) -> None:
        await self._transport.aclose()

    async def _post_to(self, url: httpx.URL, headers: dict[str, str], body: bytes) -> httpx.Response:
        headers = {"host": self._url.netloc.decode()} | headers
        extensions = {"sni_hostname": self._url.raw_host.decode()}
        request = httpx.Request("POST", url, headers=headers, content=body, extensions=extensions)
        response = await self._transport.handle_async_request(request)
        self._working = url
        return response
