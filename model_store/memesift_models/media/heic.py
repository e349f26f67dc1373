"""Decode HEIC pictures with FFmpeg's HEVC decoder, which clips need anyway.

PyAV gives neither a tile grid's layout nor its rotation, so `heif` reads those. The maintained
wheels of libheif would do both, but each links the GPL's x265.
"""

from collections.abc import Callable, Iterable, Iterator

from PIL import Image, ImageOps

from memesift_models.media.budget import Budget
from memesift_models.media.heif import Fields, Heif, Item

_BRANDS = {b"heic", b"heix", b"heim", b"heis"}
_PICTURES = (b"hvc1", b"grid", b"iden", b"iovl")
_ALPHA = (b"urn:mpeg:hevc:2015:auxid:1", b"urn:mpeg:mpegB:cicp:systems:auxiliary:alpha")
_LIMITED_RANGE, _FULL_RANGE = 1, 2


def is_heic(start: bytes) -> bool:
    brands = start[8 : min(int.from_bytes(start[:4]), 256)] if start[4:8] == b"ftyp" else b""
    return any(brands[at : at + 4] in _BRANDS for at in range(0, len(brands), 4))


def heic_frames(
    data: bytes, admit: Callable[[int, int], object], budget: Budget
) -> Iterator[Image.Image]:
    """Yield a file's pictures, upright, with the primary one first.

    `admit` is given each size before it is decoded. A bad file raises `ValueError`, `LookupError`
    or one of FFmpeg's errors.
    """
    file = Heif(data)
    budget.partial |= file.has_sequence
    parts = {part for item in file.items for part in item.references.get(b"dimg", ())}
    others = [
        item
        for item in file.items
        if item.kind in _PICTURES and item is not file.primary and item not in parts
        if not (item.hidden or item.references.keys() & {b"thmb", b"auxl"})
    ]
    alphas = {
        owner: item
        for item in file.items
        if bytes(dict(item.properties).get(b"auxC", b"")[4:]).partition(b"\0")[0] in _ALPHA
        for owner in item.references.get(b"auxl", ())
    }

    def decode(item: Item) -> Image.Image:
        if item.kind == b"iden":  # another item, with further transforms
            [picture] = map(decode, item.references[b"dimg"])
        elif item.kind == b"iovl":
            picture = _overlay(item, map(decode, item.references[b"dimg"]), admit)
        else:
            picture = _tiled(item, admit)
        picture = _transformed(picture, item)
        if item in alphas:
            picture.putalpha(decode(alphas[item]).convert("L").resize(picture.size))
        return picture

    yield from map(decode, (file.primary, *others))


def _overlay(
    item: Item, layers: Iterable[Image.Image], admit: Callable[[int, int], object]
) -> Image.Image:
    layout = Fields(item.data)
    field_size = 4 if layout.number(2) & 1 else 2
    ground = tuple(layout.number(2) >> 8 for _ in "RGBA")
    size = layout.number(field_size), layout.number(field_size)
    admit(*size)
    picture = Image.new("RGBA", size, ground)
    for layer in layers:
        left, top = (layout.number(field_size, signed=True) for _ in range(2))
        picture.alpha_composite(layer.convert("RGBA"), (left, top))
    return picture


def _tiled(item: Item, admit: Callable[[int, int], object]) -> Image.Image:
    """Decode a grid of tiles. A coded picture counts as a grid of one."""
    tiles, rows, columns, size = [item], 1, 1, _size(item)
    if item.kind == b"grid":
        grid, tiles = Fields(item.data), item.references[b"dimg"]
        field_size = 4 if grid.number(2) & 1 else 2
        rows, columns = grid.number(1) + 1, grid.number(1) + 1
        size = grid.number(field_size), grid.number(field_size)
    width, height = _size(tiles[0])
    if len(tiles) != rows * columns or size[0] > columns * width or size[1] > rows * height:
        raise ValueError("its tiles do not fill it")
    admit(columns * width, rows * height)
    picture = Image.new("RGB", size)
    for index, tile in enumerate(tiles):
        row, column = divmod(index, columns)
        picture.paste(_decode_tile(tile, item, width, height), (column * width, row * height))
    return picture


def _size(item: Item) -> tuple[int, int]:
    extent = Fields(dict(item.properties)[b"ispe"][4:])
    return extent.number(4), extent.number(4)


def _decode_tile(tile: Item, whole: Item, width: int, height: int) -> Image.Image:
    import av

    if tile.kind != b"hvc1":
        raise ValueError("it is not coded in HEVC")
    decoder = av.CodecContext.create("hevc", "r")
    decoder.extradata = bytes(dict(tile.properties)[b"hvcC"])
    decoder.thread_count = 1
    # The stream may be padded to whole blocks, but must not be far larger than it was declared.
    decoder.options = {"max_pixels": str((width + 128) * (height + 128))}
    frame, *_ = decoder.decode(av.Packet(tile.data)) or decoder.decode(None)
    for kind, colour in (*whole.properties, *tile.properties):
        if kind == b"colr" and colour[:4] == b"nclx":  # it overrides what the stream says
            frame.colorspace = int.from_bytes(colour[8:10])
            frame.color_range = _FULL_RANGE if colour[10] & 0x80 else _LIMITED_RANGE
    return frame.to_image(threads=1)


def _transformed(picture: Image.Image, item: Item) -> Image.Image:
    for kind, content in item.properties:
        if kind == b"clap":
            picture = _cropped(picture, Fields(content))
        elif kind == b"irot":
            picture = picture.rotate(90 * (content[0] & 3), expand=True)
        elif kind == b"imir":
            picture = ImageOps.mirror(picture) if content[0] & 1 else ImageOps.flip(picture)
    return picture


def _cropped(picture: Image.Image, aperture: Fields) -> Image.Image:
    """Crop to a clean aperture, which is a size and an offset from the centre, in fractions."""
    width, height, across, down = (
        aperture.number(4, signed=True) / aperture.number(4) for _ in range(4)
    )
    left = max(0, (picture.width - width) / 2 + across)
    top = max(0, (picture.height - height) / 2 + down)
    return picture.crop(
        (left, top, min(picture.width, left + width), min(picture.height, top + height))
    )
