"""Detects damage to stored numbers, which would otherwise be read as other numbers."""

import zlib

_SIZE = 4


def sealed(data: bytes, name: bytes = b"") -> bytes:
    """Return the data with a checksum at their end. It also covers a `name` that is stored elsewhere."""
    return data + zlib.crc32(data, zlib.crc32(name)).to_bytes(_SIZE)


def unsealed(stored: bytes, name: bytes = b"") -> bytes:
    """Return the data without their checksum, or raise ValueError if they are damaged."""
    data = stored[:-_SIZE]
    if zlib.crc32(data, zlib.crc32(name)).to_bytes(_SIZE) != stored[-_SIZE:]:
        raise ValueError("the checksum does not match")
    return data
