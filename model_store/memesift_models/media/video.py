"""Decode the frames of a short clip, which is what most "GIFs" are."""

import io
from collections.abc import Callable, Iterator
from fractions import Fraction

from PIL import Image

from memesift_core.errors import Rejected
from memesift_models.media.budget import Budget

MAX_CLIP_PIXELS = 4_096 * 4_096

_MATROSKA = b"\x1a\x45\xdf\xa3"
# An older QuickTime file has no `ftyp` box.
_FIRST_BOXES = (b"ftyp", b"moov", b"mdat")
_PADDING = b"\0\0\0\x08wide"
# FFmpeg knows hundreds, which few people have tested.
_CODECS = ("h263", "h264", "hevc", "vp8", "vp9", "av1", "libdav1d", "mpeg4", "prores", "mjpeg")
_CODEC_NAMES = "H.263, H.264, HEVC, VP8, VP9, AV1, MPEG-4, ProRes or Motion JPEG"


def is_clip(start: bytes) -> bool:
    """Tell whether a file begins as a clip does. Rule out HEIC and AVIF first: they do too."""
    return start[4:8] in _FIRST_BOXES or start.startswith((_MATROSKA, _PADDING))


def clip_frames(
    data: bytes, admit: Callable[[int, int], object], budget: Budget
) -> Iterator[Image.Image]:
    """Yield a clip's frames, upright. Cover art is left unseen, which makes the clip partial.

    `admit` is given each frame's size. A bad clip raises `Rejected`, `ValueError` or one of
    FFmpeg's errors.
    """
    import av

    kind = "matroska" if data.startswith(_MATROSKA) else "mp4"
    # Naming the format keeps FFmpeg from following a playlist to other files or hosts.
    options = {"codec_whitelist": ",".join(_CODECS), "protocol_whitelist": "none"}
    with av.open(io.BytesIO(data), "r", kind, container_options=options) as clip:
        cover = av.stream.Disposition.attached_pic
        tracks = [stream for stream in clip.streams.video if not stream.disposition & cover]
        if len(tracks) != 1:
            raise ValueError(f"the clip has {len(tracks)} video tracks, not one")
        [stream] = tracks
        budget.partial |= len(clip.streams.video) > 1
        if not stream.cctx or stream.cctx.name not in _CODECS:
            raise Rejected("not_a_picture", f"The clip is not {_CODEC_NAMES}.")
        _check_size(stream.cctx.width, stream.cctx.height)
        stream.cctx.thread_count = 1
        stretch = stream.sample_aspect_ratio or Fraction(1)
        for frame in clip.decode(stream):
            width = max(2, round(frame.width * stretch))
            _check_size(width, frame.height)
            admit(width, frame.height)
            has_alpha = any(component.is_alpha for component in frame.format.components)
            pixels = frame.to_ndarray(
                width=width, height=frame.height, format="rgba" if has_alpha else "rgb24"
            )
            yield Image.fromarray(pixels).rotate(frame.rotation, expand=True)


def _check_size(width: int, height: int) -> None:
    if width * height > MAX_CLIP_PIXELS:
        raise Rejected("too_large", f"The clip's frames have more than {MAX_CLIP_PIXELS:,} pixels.")
