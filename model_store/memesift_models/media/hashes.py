"""Choose the PDQ hashes that stand for a picture file."""

from collections.abc import Iterable

from PIL import Image

from memesift_models.media.decode import Picture
from memesift_models.media.pdq import usable_hash


def bank_hashes(data: bytes) -> list[bytes]:
    """Return the hashes to put in a bank: each distinct frame's, then the stored pixels'.

    Turned and mirrored forms are left out, as they are tried on the side of the upload. Raises
    `Rejected` for a file that cannot be decoded.
    """
    picture = Picture(data)
    shown = [usable_hash(frame) for frame in picture]
    return distinct([*shown, *stored_hashes(picture)])


def stored_hashes(picture: Picture) -> list[bytes]:
    """Hash the first frame of an iterated picture as Meta's tools do, if it is shown otherwise.

    They ignore EXIF rotation and transparency. python-threatexchange also takes a palette's
    indices for shades of grey, and the first three inks of CMYK for red, green and blue.
    """
    if (stored := picture.stored) is None:
        return []
    forms = [stored.convert("RGBA").convert("RGB")]
    if stored.mode == "P":
        forms.append(Image.frombytes("L", stored.size, stored.tobytes()))
    elif stored.mode == "CMYK":
        forms.append(Image.merge("RGB", stored.split()[:3]))
    return distinct(map(usable_hash, forms))


def distinct(hashes: Iterable[bytes | None]) -> list[bytes]:
    """Drop the missing and the repeated hashes, and keep the order."""
    return list(dict.fromkeys(filter(None, hashes)))
