"""Turn a file's bytes into the upright RGB frames that a viewer would see."""

import io
import math
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import pi_heif
from PIL import Image, ImageFile, ImageOps, ImageSequence, UnidentifiedImageError

from memesift_core.errors import Rejected
from memesift_models.media.video import clip_frames, is_clip

MAX_PIXELS = 120_000_000
MAX_FRAMES = 1_000
MAX_ANIMATION_PIXELS = 1_000_000_000
MAX_DISTINCT_FRAMES = 200
MAX_CLIP_PIXELS = 4_096 * 4_096
SHORT_SIDE = 1_600
WORKING_PIXELS = 32_000_000

# Pillow knows many more, some of which run outside programs. JPEG covers MPO.
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "AVIF", "HEIF", "BMP", "TIFF")
_FORMAT_NAMES = "JPEG, PNG, WebP, GIF, AVIF, HEIC, BMP, TIFF, MP4 or WebM"
_BACKGROUNDS = (255, 0, 128)
# A browser shows a JPEG whose end is missing. With more than this gone, words may be too.
_SPARE_SHARE = 0.02

pi_heif.register_heif_opener(thumbnails=False)
Image.MAX_IMAGE_PIXELS = MAX_PIXELS
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


class Picture:
    """A picture file, whose bytes decide its format. Iterating yields the frames that differ.

    Opening and iterating raise `Rejected` for a file that cannot be decoded. After iterating,
    `partial` says whether some of the picture was left unseen.
    """

    def __init__(self, data: bytes) -> None:
        self.partial = False
        self._data = data
        try:
            self._image: ImageFile.ImageFile | None = _open(data)
        except Rejected as rejection:
            if not (rejection.code == "not_a_picture" and is_clip(data)):
                raise
            self._image = None

    def __iter__(self) -> Iterator[Image.Image]:
        try:
            yield from self._distinct_frames()
        except Rejected:
            raise
        except Exception as error:  # Pillow's decoders raise nearly every kind
            raise Rejected("corrupt_picture", f"The picture is damaged: {error}.") from error

    def _distinct_frames(self) -> Iterator[Image.Image]:
        image = self._image
        if image is None:
            yield from self._that_differ(clip_frames(self._data, _check_clip))
        elif image.format in ("JPEG", "MPO"):  # an MPO's later frames are depth and gain maps
            yield _viewable(self._load_jpeg(image))
        elif getattr(image, "is_animated", False):
            yield from self._that_differ(ImageSequence.Iterator(image))
        else:
            yield _viewable(image)

    def _that_differ(self, frames: Iterable[Image.Image]) -> Iterator[Image.Image]:
        seen: list[np.ndarray] = []
        pixels = 0
        for count, raw in enumerate(frames, start=1):
            pixels += _checked_pixels(raw)
            if count > MAX_FRAMES or pixels > MAX_ANIMATION_PIXELS:
                self.partial = True
                return
            frame = _viewable(raw.copy())
            thumbnail = np.asarray(frame.resize((128, 128), Image.Resampling.BOX), np.int16)
            if any(np.abs(thumbnail - earlier).max() < 16 for earlier in seen):
                continue
            if len(seen) == MAX_DISTINCT_FRAMES:
                self.partial = True
                return
            seen.append(thumbnail)
            yield frame
        if not seen:
            raise ValueError("it has no frames")

    def _load_jpeg(self, opened: ImageFile.ImageFile) -> ImageFile.ImageFile:
        try:
            return _load_reduced(opened)
        except OSError:
            image = _load_reduced(_open(self._data + b"\xff\xd9"))
        # The decoder paints what is missing in plain grey.
        grey_rows = (np.asarray(image.convert("L"))[:, -8:] == 128).all(axis=1)
        missing = len(grey_rows) - len(np.trim_zeros(~grey_rows, "b"))
        self.partial = missing > max(32, _SPARE_SHARE * image.height)
        return image


def looks_like_picture(file: Path) -> bool:
    """Tell whether a file is a picture, by its name or else by its first bytes.

    The name comes first so that a damaged picture is not passed over.
    """
    suffix = file.suffix.lower()
    if Image.registered_extensions().get(suffix) in _FORMATS or suffix in (
        ".mp4",
        ".webm",
        ".mov",
        ".gifv",
    ):
        return True
    try:
        Image.open(file, formats=_FORMATS).close()
    except UnidentifiedImageError:
        return False
    except Exception:
        return True
    return True


def is_blank(frame: Image.Image) -> bool:
    """Tell whether a frame is one flat colour, give or take compression noise."""
    return all(high - low <= 8 for low, high in (band.getextrema() for band in frame.split()))  # type: ignore[operator]


def resize_square(frame: Image.Image, side: int) -> np.ndarray:
    """Resize the whole frame, uncropped, to the square of bytes that a picture encoder takes."""
    return np.asarray(frame.resize((side, side), Image.Resampling.BILINEAR))


def _open(data: bytes) -> ImageFile.ImageFile:
    try:
        image = Image.open(io.BytesIO(data), formats=_FORMATS)
    except UnidentifiedImageError:
        raise Rejected("not_a_picture", f"The bytes are not a {_FORMAT_NAMES} picture.") from None
    except Image.DecompressionBombError:
        raise _too_many_pixels() from None
    except Exception as error:
        raise Rejected("corrupt_picture", f"The picture is damaged: {error}.") from error
    _checked_pixels(image)
    return image


def _checked_pixels(image: Image.Image) -> int:
    if image.width * image.height > MAX_PIXELS:
        raise _too_many_pixels()
    return image.width * image.height


def _check_clip(width: int, height: int) -> None:
    if width * height > MAX_CLIP_PIXELS:
        raise Rejected("too_large", f"The clip's frames have more than {MAX_CLIP_PIXELS:,} pixels.")


def _too_many_pixels() -> Rejected:
    return Rejected("too_large", f"The picture has more than {MAX_PIXELS:,} pixels.")


def _working_size(image: Image.Image) -> tuple[int, int]:
    width, height = image.size
    scale = min(1, SHORT_SIDE / min(width, height), math.sqrt(WORKING_PIXELS / (width * height)))
    return max(1, round(width * scale)), max(1, round(height * scale))


def _load_reduced(image: ImageFile.ImageFile) -> ImageFile.ImageFile:
    """Let the JPEG decoder skip detail, down to three quarters of the working size."""
    width, height = _working_size(image)
    image.draft(None, (math.ceil(width * 0.75), math.ceil(height * 0.75)))
    image.load()
    return image


def _viewable(image: Image.Image) -> Image.Image:
    image.load()
    with suppress(Exception):  # unreadable EXIF leaves the pixels as they are
        ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith("I"):
        image = _eight_bit(image)
    mode = "RGBA" if image.has_transparency_data else "RGB"
    if image.mode != mode:
        image = image.convert(mode)
    if (size := _working_size(image)) != image.size:
        image = image.resize(size, Image.Resampling.BILINEAR)
    return _flatten(image) if mode == "RGBA" else image


def _eight_bit(image: Image.Image) -> Image.Image:
    values = np.asarray(image)
    grey = Image.fromarray((values >> 8).clip(0, 255).astype(np.uint8))
    if "transparency" in image.info:
        grey.putalpha(Image.fromarray(values != image.info["transparency"]))
    return grey


def _flatten(image: Image.Image) -> Image.Image:
    """Lay a transparent picture on white, black or grey: whichever hides the least of it."""
    alpha = image.getchannel("A")
    shades = np.array(image.convert("L").histogram(mask=alpha))
    hidden = [
        shades[max(0, background - 48) : background + 49].sum() for background in _BACKGROUNDS
    ]
    shade = _BACKGROUNDS[int(np.argmin(hidden))]
    flat = Image.new("RGB", image.size, (shade,) * 3)
    flat.paste(image, mask=alpha)
    return flat
