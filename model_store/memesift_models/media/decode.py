"""Turn a file's bytes into the upright RGB frames that a viewer would see."""

import io
import math
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageOps, ImageSequence, UnidentifiedImageError

from memesift_core.errors import Rejected
from memesift_models.media.budget import Budget, TooHeavy
from memesift_models.media.heic import heic_frames, is_heic
from memesift_models.media.jpeg_xl import is_jpeg_xl, jpeg_xl_frames
from memesift_models.media.pdq import subsample
from memesift_models.media.video import clip_frames, is_clip

MAX_PIXELS = 120_000_000
MAX_FRAMES = 1_000
MAX_ANIMATION_PIXELS = 1_000_000_000
MAX_DISTINCT_FRAMES = 200
SHORT_SIDE = 1_600
WORKING_PIXELS = 32_000_000

# Pillow knows many more, some of which run outside programs. JPEG covers MPO.
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "AVIF", "BMP", "TIFF")
_FORMAT_NAMES = "JPEG, PNG, WebP, GIF, AVIF, HEIC, JPEG XL, BMP, TIFF, MP4, MOV or WebM"
_OTHER_SUFFIXES = (
    *(".heic", ".heics", ".heif", ".heifs", ".hif", ".jxl"),
    *(".mp4", ".m4v", ".mov", ".3gp", ".3g2", ".webm", ".mkv", ".gifv"),
)
_BACKGROUNDS = (255, 0, 128)
# A browser shows a JPEG whose end is missing. With more than this gone, words may be too.
_SPARE_SHARE = 0.02

Image.MAX_IMAGE_PIXELS = MAX_PIXELS
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


class Picture:
    """A picture file, whose bytes decide its format. Iterating yields the frames that differ.

    Iterating raises `Rejected` for a file that cannot be decoded. It stops when the budget's time
    is up, though never before the first frame, and raises `TooHeavy` when its passes are.
    """

    def __init__(self, data: bytes, budget: Budget | None = None) -> None:
        self.stored: Image.Image | None = None
        """After iterating, the first frame as the file stores it, if it is shown otherwise.

        It is subsampled for hashing.
        """
        self._data = data
        self._budget = budget or Budget()

    def __iter__(self) -> Iterator[Image.Image]:
        try:
            yield from self._distinct_frames()
        except (Rejected, TooHeavy):
            raise
        except Exception as error:  # the decoders raise nearly every kind
            raise Rejected("corrupt_picture", f"The picture is damaged: {error}.") from error

    def _distinct_frames(self) -> Iterable[Image.Image]:
        data, budget = self._data, self._budget
        if is_heic(data):
            return self._that_differ(heic_frames(data, self._admit, budget))
        if is_jpeg_xl(data):
            return self._that_differ(jpeg_xl_frames(data, self._admit, budget))
        try:
            image = _open(data)
        except UnidentifiedImageError:
            if is_clip(data):
                return self._that_differ(clip_frames(data, self._admit, budget))
            message = f"The bytes are not a {_FORMAT_NAMES} picture."
            raise Rejected("not_a_picture", message) from None
        is_jpeg = image.format in ("JPEG", "MPO")  # an MPO's later frames are depth and gain maps
        if getattr(image, "is_animated", False) and not is_jpeg:
            return self._that_differ(self._animation_frames(image))
        self._admit(*image.size)
        budget.charge_frame(math.prod(_working_size(image)))
        return [self._first_frame(self._load_jpeg(image) if is_jpeg else image)]

    def _admit(self, width: int, height: int) -> None:
        """Check a frame's size, and charge for it, before it is decoded."""
        if width * height > MAX_PIXELS:
            raise _too_many_pixels()
        self._budget.charge_decoding(width * height)

    def _animation_frames(self, image: Image.Image) -> Iterator[Image.Image]:
        for frame in ImageSequence.Iterator(image):
            self._admit(*frame.size)
            yield frame.copy()

    def _first_frame(self, raw: Image.Image) -> Image.Image:
        raw.load()
        if raw.mode not in ("RGB", "L") or raw.has_transparency_data or _is_turned(raw):
            self.stored = subsample(raw)
        return _viewable(raw)

    def _that_differ(self, frames: Iterable[Image.Image]) -> Iterator[Image.Image]:
        seen: list[np.ndarray] = []
        pixels = 0
        for count, raw in enumerate(frames, start=1):
            pixels += raw.width * raw.height
            past_limits = count > MAX_FRAMES or pixels > MAX_ANIMATION_PIXELS
            if past_limits or (seen and self._budget.cuts_short()):
                self._budget.partial = True
                return
            frame = _viewable(raw) if seen else self._first_frame(raw)
            thumbnail = np.asarray(frame.resize((128, 128), Image.Resampling.BOX), np.int16)
            if any(np.abs(thumbnail - earlier).max() < 16 for earlier in seen):
                continue
            if len(seen) == MAX_DISTINCT_FRAMES:
                self._budget.partial = True
                return
            seen.append(thumbnail)
            self._budget.charge_frame(frame.width * frame.height)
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
        self._budget.partial |= missing > max(32, _SPARE_SHARE * image.height)
        return image


def looks_like_picture(file: Path) -> bool:
    """Tell whether a file is a picture, by its name or else by its first bytes.

    The name comes first so that a damaged picture is not passed over.
    """
    suffix = file.suffix.lower()
    if Image.registered_extensions().get(suffix) in _FORMATS or suffix in _OTHER_SUFFIXES:
        return True
    try:
        with file.open("rb") as opened:
            start = opened.read(256)
            if not (is_heic(start) or is_jpeg_xl(start)):
                Image.open(opened, formats=_FORMATS)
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
        return Image.open(io.BytesIO(data), formats=_FORMATS)
    except Image.DecompressionBombError:
        raise _too_many_pixels() from None


def _is_turned(image: Image.Image) -> bool:
    with suppress(Exception):  # unreadable EXIF leaves the pixels as they are
        return image.getexif().get(ExifTags.Base.Orientation, 1) != 1
    return False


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
    if _is_turned(image):
        with suppress(Exception):  # it may fail to rewrite the EXIF, after turning the pixels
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
