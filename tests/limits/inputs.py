"""Oversized inputs that cost little to make."""

import struct
import zlib

from tests.limits.rows import MIB


def written(path, content):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def sparse(path, size, head=b""):
    with written(path, head).open("r+b") as file:
        file.truncate(size)
    return path


def deflated(piece, times):
    """A raw stream of `piece` so many times, which is compressed only once."""
    packer = zlib.compressobj(wbits=-15)
    return (packer.compress(piece) + packer.flush(zlib.Z_FULL_FLUSH)) * times + packer.flush()


def zlib_zeros(size):
    """At least so many. The checksum is never reached."""
    return b"\x78\x9c" + deflated(bytes(MIB), size // MIB + 1)


def member(content, method=8):
    content = content.encode() if isinstance(content, str) else content
    return deflated(content, 1), len(content), zlib.crc32(content), method


def zeros_stated_as(stated, real=MIB):
    return deflated(bytes(MIB), real // MIB), stated, 0, 8


def zip_of(members):
    """Each is its packed data, stated size, checksum and method, of which any may be a lie."""
    body, directory = bytearray(), bytearray()
    for name, (packed, size, crc, method) in members.items():
        fields = struct.pack("<5H3I2H", 20, 0, method, 0, 33, crc, len(packed), size, len(name), 0)
        directory += b"PK\1\2\0\0" + fields + struct.pack("<10xI", len(body)) + name.encode()
        body += b"PK\3\4" + fields + name.encode() + packed
    return bytes(body + directory) + zip_end(len(directory), len(body))


def zip_end(directory_size, directory_start):
    return b"PK\5\6" + struct.pack("<8xIIH", directory_size, directory_start, 0)


def elf(segments=(), sections=(), content=b""):
    """Segments are (address, size), and sections (flags, size). All name the start of `content`."""
    tables = [
        b"".join(struct.pack("<8I", 1, 52, at, at, size, size, 5, 1) for at, size in segments),
        b"".join(
            struct.pack("<10I", 0, 1, flags, 0, 52, size, 0, 0, 1, 0) for flags, size in sections
        ),
    ]
    first = 52 + len(content)
    starts = (first, first + len(tables[0]) if sections else 0)
    sizes = (52, 32, len(segments), 40, len(sections), 0)
    header = struct.pack("<16sHH5I6H", b"\x7fELF\1\1\1", 2, 40, 1, 0, *starts, 0, *sizes)
    return header + content + b"".join(tables)


def hex_of_bytes_at(addresses):
    def record(address, kind, data):
        fields = bytes([len(data), *address.to_bytes(2), kind, *data])
        return f":{fields.hex()}{-sum(fields) & 0xFF:02x}\n"

    each = (
        record(0, 4, (at >> 16).to_bytes(2)) + record(at & 0xFFFF, 0, b"\1") for at in addresses
    )
    return "".join(each) + record(0, 1, b"")
