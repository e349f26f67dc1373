"""Decode the frames of a short MP4 or WebM clip, which is what most "GIFs" are."""

import io
from collections.abc import Callable, Iterator
from fractions import Fraction

from PIL import Image

_MATROSKA = b"\x1a\x45\xdf\xa3"
# FFmpeg knows hundreds, which few people have tested.
_CODECS = ("h264", "hevc", "vp8", "vp9", "av1", "libdav1d", "mpeg4")


def is_clip(start: bytes) -> bool:
    """Tell whether a file begins as a clip does. Rule out HEIC and AVIF first: they do too."""
    return start[4:8] == b"ftyp" or start.startswith(_MATROSKA)


def clip_frames(data: bytes, check_size: Callable[[int, int], object]) -> Iterator[Image.Image]:
    """Yield a clip's frames, upright. A bad clip raises `ValueError` or one of FFmpeg's errors."""
    import av

    kind = "matroska" if data.startswith(_MATROSKA) else "mp4"
    # Naming the format keeps FFmpeg from following a playlist to other files or hosts.
    options = {"codec_whitelist": ",".join(_CODECS), "protocol_whitelist": "none"}
    with av.open(io.BytesIO(data), "r", kind, container_options=options) as clip:
        if len(clip.streams.video) != 1:
            raise ValueError(f"the clip has {len(clip.streams.video)} video tracks, not one")
        [stream] = clip.streams.video
        if not stream.codec_context or stream.codec_context.name not in _CODECS:
            raise ValueError("the clip is not H.264, HEVC, VP8, VP9, AV1 or MPEG-4")
        check_size(stream.width, stream.height)
        stream.codec_context.thread_count = 1
        stretch = stream.sample_aspect_ratio or Fraction(1)
        for frame in clip.decode(stream):
            width = max(2, round(frame.width * stretch))
            check_size(width, frame.height)
            yield frame.to_image(width=width, height=frame.height).rotate(
                frame.rotation, expand=True
            )
