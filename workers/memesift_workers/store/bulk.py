"""Move many rows, and vectors, to and from Postgres with little work on either side."""

import io
import struct
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import orjson
import psycopg2
from pgvector import HalfVector
from pgvector.sqlalchemy import HALFVEC
from pydantic_core import to_json
from sqlalchemy import REAL, BigInteger, Boolean, Connection, Integer, LargeBinary, Table, Text, exc
from sqlalchemy.dialects.postgresql import ARRAY, JSONB
from sqlalchemy.types import TypeEngine

from memesift_workers.store.database import sql

_Encoder = Callable[[Any], bytes]

_ENCODERS: dict[type, _Encoder] = {
    Text: str.encode,
    LargeBinary: bytes,
    Boolean: struct.Struct(">?").pack,
    Integer: struct.Struct(">i").pack,
    BigInteger: struct.Struct(">q").pack,
    REAL: struct.Struct(">f").pack,
    JSONB: lambda value: b"\1" + to_json(value),
    HALFVEC: lambda value: HalfVector(value).to_binary(),
}
_ELEMENT_OIDS: dict[type, int] = {LargeBinary: 17, REAL: 700}
_START, _END, _NULL = b"PGCOPY\n\xff\r\n\0" + bytes(8), b"\xff" * 2, b"\xff" * 4


def as_text(vector: np.ndarray) -> str:
    """Format a vector as a `halfvec` literal for a query. pgvector's formatter is far slower."""
    return orjson.dumps(vector.astype(np.float16), option=orjson.OPT_SERIALIZE_NUMPY).decode()


def as_vector(*sent: bytes) -> np.ndarray:
    """Decode values of `halfvec_send`, skipping each 4-byte header, and concatenate them."""
    return np.frombuffer(b"".join(each[4:] for each in sent), ">f2").astype(np.float32)


def as_bytea(value: bytes | None) -> str | None:
    """Spell bytes as Postgres reads a `bytea` from JSON."""
    return f"\\x{value.hex()}" if value else None


def new_ids(connection: Connection, table: Table, count: int) -> Sequence[int]:
    """Reserve `count` ids from a table's sequence."""
    statement = f"SELECT nextval('{table.name}_id_seq') FROM generate_series(1, :count)"
    return sql(connection, statement, count=count).scalars().all()


def copy(connection: Connection, table: Table, rows: Sequence[Mapping[str, Any]]) -> None:
    """Insert rows with binary COPY. Keys that are not columns of the table are ignored."""
    if not rows:
        return
    encoders = {each.name: _encoder(each.type) for each in table.c if each.name in rows[0]}
    parts, width = [_START], struct.pack(">h", len(encoders))
    for row in rows:
        parts.append(width)
        parts += [_field(encode, row[name]) for name, encode in encoders.items()]
    statement = f"COPY {table.name} ({', '.join(encoders)}) FROM STDIN (FORMAT binary)"
    try:
        with connection.connection.cursor() as cursor:  # type: ignore[attr-defined]
            cursor.copy_expert(statement, io.BytesIO(b"".join([*parts, _END])), 2**20)
    except psycopg2.Error as error:  # wrap it as SQLAlchemy does, so outages are recognized
        raise exc.DBAPIError.instance(statement, None, error, psycopg2.Error) from None


def _field(encode: _Encoder, value: Any) -> bytes:
    if value is None:
        return _NULL
    content = encode(value)
    return len(content).to_bytes(4) + content


def _encoder(kind: TypeEngine) -> _Encoder:
    """Return the function that encodes a value of this column type for binary COPY."""
    if not isinstance(kind, ARRAY):
        return _ENCODERS[type(kind)]
    encode, oid = _encoder(kind.item_type), _ELEMENT_OIDS[type(kind.item_type)]

    def array(values: Sequence[Any]) -> bytes:
        header = struct.pack(">5i", 1, 0, oid, len(values), 1)
        return header + b"".join([_field(encode, value) for value in values])

    return array
