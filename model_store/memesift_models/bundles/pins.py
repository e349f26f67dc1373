"""Say exactly which weights a base encoder's name stands for."""

from pydantic import Field

from memesift_core.frozen import Frozen


class Pin(Frozen):
    """The revision and the checksum of a base encoder."""

    revision: str | None = None
    """The commit on the Hugging Face hub. A folder has none."""
    sha256: str = Field(pattern=r"^[0-9a-f]{64}$")
    """The checksum of the safetensors file, or of its shards joined in the order of their names."""


# Stored fingerprints name these weights without a checksum, so an entry must never change.
DEFAULT_PINS = {
    "google/siglip2-base-patch16-224": Pin(
        revision="75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
        sha256="612923381c76ec5a9bed335d1c48827e3f2e506ac31b044b63b2031fadee6a0b",
    ),
    "sentence-transformers/all-MiniLM-L6-v2": Pin(
        revision="1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
        sha256="53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db",
    ),
}


def pin_of(name: str, stated: Pin | None) -> Pin | None:
    """Return the pin that a manifest or a recipe states, or else the encoder's default one."""
    return stated or DEFAULT_PINS.get(name)


def revision_of(name: str, stated: Pin | None) -> str | None:
    """Return the revision to download. None stands for the hub's latest."""
    return pin.revision if (pin := pin_of(name, stated)) else None
