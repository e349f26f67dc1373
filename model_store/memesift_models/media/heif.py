"""Parse HEIF, the container of HEIC pictures (ISO/IEC 23008-12), into its items."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field


class Fields:
    """A cursor over big-endian fields. Reading past the end raises `ValueError`."""

    def __init__(self, data: bytes | memoryview) -> None:
        self.rest = memoryview(data)

    def take(self, count: int) -> memoryview:
        if not 0 <= count <= len(self.rest):
            raise ValueError("a box is cut short")
        taken, self.rest = self.rest[:count], self.rest[count:]
        return taken

    def number(self, size: int, signed: bool = False) -> int:
        return int.from_bytes(self.take(size), signed=signed)

    def version_and_flags(self) -> tuple[int, int]:
        return self.number(1), self.number(3)

    def boxes(self) -> Iterator[tuple[bytes, "Fields"]]:
        """Yield each remaining box's type and content. The last box may be cut short."""
        while len(self.rest) >= 8:
            size, kind = self.number(4), bytes(self.take(4))
            length = self.number(8) - 16 if size == 1 else size - 8 if size else len(self.rest)
            yield kind, Fields(self.take(min(length, len(self.rest))))


@dataclass(eq=False)
class Item:
    """A coded picture, a grid of tiles, or a block of metadata."""

    kind: bytes = b""
    hidden: bool = False
    extents: list[memoryview] = field(default_factory=list)
    properties: list[tuple[bytes, memoryview]] = field(default_factory=list)
    """Each property's type and content, in the order in which they apply."""
    references: dict[bytes, list["Item"]] = field(default_factory=dict)

    @property
    def data(self) -> bytes:
        return b"".join(self.extents)


class Heif:
    """A file's items. Parsing a damaged file raises `ValueError` or `LookupError`."""

    def __init__(self, data: bytes) -> None:
        self._items: dict[int, Item] = defaultdict(Item)
        top = dict(Fields(data).boxes())
        self.has_sequence = b"moov" in top
        top[b"meta"].version_and_flags()
        meta = dict(top[b"meta"].boxes())
        self.primary = self._item(meta[b"pitm"], wide=meta[b"pitm"].version_and_flags()[0] > 0)
        self._read_kinds(meta[b"iinf"])
        self._read_extents(meta[b"iloc"], memoryview(data), meta.get(b"idat", Fields(b"")).rest)
        self._read_properties(meta[b"iprp"])
        if b"iref" in meta:
            self._read_references(meta[b"iref"])
        self.items = list(self._items.values())

    def _item(self, box: Fields, wide: bool) -> Item:
        return self._items[box.number(4 if wide else 2)]

    def _read_kinds(self, box: Fields) -> None:
        box.take(4 if box.version_and_flags()[0] else 2)
        for _, entry in box.boxes():
            version, flags = entry.version_and_flags()
            item = self._item(entry, wide=version > 2)
            entry.take(2)
            item.kind, item.hidden = bytes(entry.take(4)), bool(flags & 1)

    def _read_extents(self, box: Fields, file: memoryview, inline: memoryview) -> None:
        version, _ = box.version_and_flags()
        offset_size, length_size = divmod(box.number(1), 16)
        base_size, index_size = divmod(box.number(1), 16)
        for _ in range(box.number(4 if version > 1 else 2)):
            item = self._item(box, wide=version > 1)
            source = (file, inline)[box.number(2) & 15 if version else 0]
            box.take(2)
            base, total, item.extents = box.number(base_size), 0, []
            for _ in range(box.number(2)):
                box.take(index_size if version else 0)
                extent = source[base + box.number(offset_size) :]
                extent = Fields(extent).take(box.number(length_size) or len(extent))
                if not extent or (total := total + len(extent)) > len(source):
                    raise ValueError("an item does not fit in the file")
                item.extents.append(extent)

    def _read_properties(self, box: Fields) -> None:
        boxes = list(box.boxes())
        listed = [(kind, content.rest) for kind, content in dict(boxes)[b"ipco"].boxes()]
        for links in (content for kind, content in boxes if kind == b"ipma"):
            version, flags = links.version_and_flags()
            for _ in range(links.number(4)):
                item = self._item(links, wide=version > 0)
                for _ in range(links.number(1)):
                    # The top bit says whether the property is essential.
                    index = links.number(2) & 0x7FFF if flags & 1 else links.number(1) & 0x7F
                    if index:
                        item.properties.append(listed[index - 1])

    def _read_references(self, box: Fields) -> None:
        wide = box.version_and_flags()[0] > 0
        for kind, entry in box.boxes():
            item = self._item(entry, wide)
            item.references[kind] = [self._item(entry, wide) for _ in range(entry.number(2))]
