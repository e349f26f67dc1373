"""Download `image_url`s, from public hosts only unless a host is listed."""

import asyncio
import ipaddress
import socket
import ssl
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import httpx

from memesift_core.errors import Rejected
from memesift_workers.domain.given_pictures import too_many_bytes
from memesift_workers.domain.messages import MAX_PICTURE_BYTES

SECONDS = 15.0
MAX_REDIRECTS = 5

_NAT64 = ipaddress.ip_network("64:ff9b::/96")
_HEADERS = {"User-Agent": "memesift", "Accept": "image/*", "Accept-Encoding": "identity"}
_trusted_roots = cache(ssl.create_default_context)


class TooSlow(Rejected):
    def __init__(self) -> None:
        super().__init__("fetch_failed", f"`image_url` took over {SECONDS:g} s.", retryable=True)


def download_all(
    urls: Sequence[str], listed_hosts: Collection[str], seconds: float | None = None
) -> list[bytes | Rejected]:
    """Download all at once, blocking for `seconds` or `SECONDS`. No error repeats an address."""
    listed = {host.lower() for host in listed_hosts}

    async def together() -> list[bytes | Rejected]:
        # Connections go to a checked address, so one kept alive could serve the wrong host.
        limits = httpx.Limits(max_connections=None, max_keepalive_connections=0)
        transport = httpx.AsyncHTTPTransport(verify=_trusted_roots(), limits=limits)
        return await asyncio.gather(
            *(_download(transport, url, listed, seconds or SECONDS) for url in urls)
        )

    loop = asyncio.new_event_loop()  # asyncio.run would wait for a resolver that hangs
    loop.set_default_executor(ThreadPoolExecutor(len(urls) + 1))  # nor may it hold up the others
    try:
        return loop.run_until_complete(together())
    finally:
        loop.run_until_complete(loop.shutdown_asyncgens())
        loop.close()


async def _download(
    transport: httpx.AsyncHTTPTransport, address: str, listed: set[str], seconds: float
) -> bytes | Rejected:
    try:
        async with asyncio.timeout(seconds):
            url = httpx.URL(address)
            for _ in range(MAX_REDIRECTS + 1):
                response = await transport.handle_async_request(await _request(url, listed))
                try:
                    if not response.has_redirect_location:
                        return await _body(response)
                    url = url.join(response.headers["location"])
                finally:
                    await response.aclose()
        return Rejected("fetch_failed", f"`image_url` redirects more than {MAX_REDIRECTS} times.")
    except Rejected as rejection:
        return rejection
    except (httpx.InvalidURL, ValueError, OverflowError):
        return Rejected("url_refused", "`image_url` is not a valid address.")
    except TimeoutError:
        return TooSlow()
    except socket.gaierror:
        return Rejected("fetch_failed", "The host of `image_url` was not found.", retryable=True)
    except (httpx.HTTPError, OSError) as error:
        message = f"`image_url` could not be fetched: {type(error).__name__}."
        return Rejected("fetch_failed", message, retryable=True)


async def _request(url: httpx.URL, listed: set[str]) -> httpx.Request:
    """Aim at the very address that was checked, so that a second lookup cannot change it."""
    if url.scheme not in ("http", "https") or not url.host or (url.port or 0) >= 2**16:
        raise Rejected("url_refused", "`image_url` must be an http or https address.")
    host = url.raw_host.decode()
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    addresses = [str(entry[4][0]) for entry in sorted(found, key=lambda entry: entry[0])]
    if host not in listed and not all(map(is_public, addresses)):
        raise Rejected(
            "url_refused",
            "`image_url` leads to a private address. List its host in MEMESIFT_IMAGE_URL_HOSTS.",
        )
    return httpx.Request(
        "GET",
        url.copy_with(host=addresses[0]),
        headers=_HEADERS | {"Host": url.netloc.decode()},
        extensions={"sni_hostname": host},
    )


def is_public(address: str) -> bool:
    ip = ipaddress.ip_address(address)
    if isinstance(ip, ipaddress.IPv6Address):
        translated = ipaddress.IPv4Address(int(ip) % 2**32) if ip in _NAT64 else None
        ip = ip.ipv4_mapped or ip.sixtofour or translated or ip
    return ip.is_global and not ip.is_multicast and not ip.is_reserved


async def _body(response: httpx.Response) -> bytes:
    status = response.status_code
    if status != httpx.codes.OK:
        retryable = status >= 500 or status in (408, 429)
        raise Rejected("fetch_failed", f"`image_url` answered {status}.", retryable)
    body = bytearray()
    async for chunk in response.aiter_raw():
        body += chunk
        if len(body) > MAX_PICTURE_BYTES:
            raise too_many_bytes()
    return bytes(body)
