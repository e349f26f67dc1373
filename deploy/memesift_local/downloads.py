"""Download the servers into the cache, once, showing progress."""

import asyncio
import hashlib
import os
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import stamina
from platformdirs import site_cache_path, user_cache_path
from rich.console import Console
from rich.progress import track

from memesift_core.cache import cached
from memesift_core.errors import UserError

_MAVEN_CENTRAL = "https://repo.maven.apache.org/maven2"
# The file lists org.apache.kafka:kafka_2.13 and slf4j-simple, with all their dependencies.
_KAFKA_JARS = Path(__file__).with_name("kafka_jars.sha256")


def java() -> Path:
    """Return the path of `java`, downloading it the first time."""
    return _conda("java-21", ["openjdk 21.*"]) / "lib/jvm/bin/java"


def folders() -> list[Path]:
    """List the folders that hold everything that memesift downloads."""
    from huggingface_hub.constants import HF_HUB_CACHE

    return list(dict.fromkeys([user_cache_path("memesift"), _postgres_cache(), Path(HF_HUB_CACHE)]))


def _postgres_cache() -> Path:
    """Return the cache for Postgres's programs, which for root is the machine's shared one.

    Postgres refuses to run as root, and the user that it runs as cannot reach root's own cache.
    """
    return (site_cache_path if os.geteuid() == 0 else user_cache_path)("memesift")


def postgres_bin(version: int = 18, pgvector: str = ">=0.8") -> Path:
    """Return the folder of Postgres's programs, downloading them the first time."""
    cache = _postgres_cache()
    mask = os.umask(0o022)
    try:
        specs = [f"postgresql {version}.*", f"pgvector {pgvector}"]
        return _conda(f"postgres-{version}", specs, cache) / "bin"
    finally:
        os.umask(mask)


def kafka_jars() -> Path:
    """Return the folder of Kafka's jars, downloading them the first time."""
    listing = _KAFKA_JARS.read_text()
    jars = [line.split() for line in listing.splitlines()]

    def download(folder: Path) -> None:
        client = httpx.Client(base_url=_MAVEN_CENTRAL, follow_redirects=True, timeout=60)
        with client, ThreadPoolExecutor(4) as threads:
            done = threads.map(lambda jar: _download_jar(client, folder, *jar), jars)
            try:
                list(track(done, "Downloading Kafka", len(jars), console=Console(stderr=True)))
            except httpx.HTTPError as error:
                raise UserError(f"Cannot download Kafka from Maven Central: {error}") from None

    return cached(f"servers/kafka-{hashlib.sha256(listing.encode()).hexdigest()[:12]}", download)


def _download_jar(client: httpx.Client, folder: Path, sha256: str, path: str) -> None:
    for attempt in stamina.retry_context(httpx.HTTPError, attempts=4, timeout=None):
        with attempt:
            content = client.get(path).raise_for_status().content
    if hashlib.sha256(content).hexdigest() != sha256:
        raise UserError(f"The download of {path} does not match its checksum.")
    (folder / Path(path).name).write_bytes(content)


def _conda(name: str, specs: Sequence[str], cache: Path | None = None) -> Path:
    async def install(prefix: Path) -> None:
        import rattler

        print(f"Downloading {name} from conda-forge...", file=sys.stderr)
        try:
            machine = rattler.VirtualPackage.detect()
            records = await rattler.solve(["conda-forge"], specs, virtual_packages=machine)
            await rattler.install(records, prefix, cache_dir=prefix.parent / "packages")
        except Exception as error:  # rattler's errors share no base class
            raise UserError(f"Cannot install {name} from conda-forge: {error}") from None

    return cached(f"servers/{name}", lambda prefix: asyncio.run(install(prefix)), cache)
