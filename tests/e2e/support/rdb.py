"""Builds dumps byte by byte, for what no server of the matrix writes."""

import struct
from pathlib import Path

from .resp import as_bytes


def crc_entry(value):
    for _ in range(8):
        value = value >> 1 ^ (0x95AC9329AC4BC9B5 if value & 1 else 0)
    return value


CRC_TABLE = [crc_entry(byte) for byte in range(256)]


def crc64(data):
    crc = 0
    for byte in data:
        crc = CRC_TABLE[(crc ^ byte) & 0xFF] ^ crc >> 8
    return struct.pack("<Q", crc)


def length(number):
    if number < 1 << 6:
        return bytes([number])
    if number < 1 << 14:
        return struct.pack(">H", 0x4000 | number)
    return b"\x80" + struct.pack(">I", number) if number < 1 << 32 else b"\x81" + struct.pack(">Q", number)


def string(text):
    text = as_bytes(text)
    return length(len(text)) + text


def strings(*texts):
    return b"".join(map(string, texts))


def repeated(byte, size):
    """An LZF string of one byte, `size` times; `size - 1` must be a multiple of 264."""
    packed = b"\x00" + byte + b"\xe0\xff\x00" * ((size - 1) // 264)
    return b"\xc3" + length(len(packed)) + length(size) + packed


def listpack(*items):
    """Of short strings and of integers."""
    bodies = [
        b"\xf4" + struct.pack("<q", item) if isinstance(item, int) else bytes([0x80 | len(item)]) + item
        for item in items
    ]
    entries = b"".join(body + bytes([len(body)]) for body in bodies)
    return struct.pack("<IH", len(entries) + 7, min(len(items), 65535)) + entries + b"\xff"


def key(type, name, value):
    return bytes([type]) + string(name) + value


def text(name, value="v"):
    return key(0, name, string(value))


def expiry(ms):
    return b"\xfc" + struct.pack("<q", ms)


def select(db):
    return b"\xfe" + length(db)


def aux(name, value):
    return b"\xfa" + strings(name, value)


def characters(name):
    alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"
    return sum(alphabet.index(letter) << 6 * place for place, letter in enumerate(reversed(name)))


def module_id(name, version=3):
    return length(characters(name) << 10 | version)


MODULE_ITEMS = b"\x01\x05\x02\x07\x03" + bytes(4) + b"\x04" + bytes(8) + b"\x05" + string("data") + b"\x00"
# One class that a server may skip.
METADATA = b"\xf3\x01" + struct.pack("<I", characters("TEST") << 8 | 1) + b"\x02\x07\x00"


def dump(*records, version=11, checksum=True):
    body = (b"VALKEY080" if version == 80 else b"REDIS%04d" % version) + b"".join(records) + b"\xff"
    if version < 5:
        return body
    return body + (crc64(body) if checksum else bytes(8))


def write(*records, path="dump.rdb", **options):
    Path(path).write_bytes(dump(*records, **options))
    return path


def rare_records():
    """The encodings and opcodes of old versions, release candidates, clusters and modules."""
    future = 4_102_444_800_000
    ziplist = struct.pack("<IIH", 16, 13, 2) + b"\x00\x01a\x03\xf8\xff"
    return [
        aux("redis-ver", "8.8.0"),
        b"\xf6"
        + strings("early", "LUA")
        + b"\x01"
        + strings("about", "redis.register_function('f', function() end)"),
        b"\xf7" + module_id("testmodul") + b"\x02\x01" + MODULE_ITEMS,
        select(0) + b"\xfb\x09\x01" + b"\xf4\x01\x02\x00",
        b"\xfd" + struct.pack("<i", 2_000_000_000) + text("seconds"),
        b"\xf8\x80\x00\x01\x00\x00" + text("idle"),
        b"\xf9\xc8" + text("frequent"),
        b"\x6b\x05" + text("enterprise"),
        METADATA + text("metadata"),
        key(1, "linked", b"\x02" + string("a") + b"\xc1\x00\x01"),
        key(3, "text-scores", b"\x02" + strings("a", "1.5", "b") + b"\xff"),
        key(7, "module", module_id("testmodul") + MODULE_ITEMS),
        key(9, "zipmap", string(b"\x01\x01f\x01\x02v..\xff")),
        key(10, "ziplist", string(ziplist)),
        key(18, "bare-node", b"\x02\x01" + string("bare") + b"\x02" + string(listpack(b"packed"))),
        key(22, "rc-table", b"\x02" + length(future) + strings("a", "1") + b"\x00" + strings("b", "2")),
        key(23, "rc-packed", string(listpack(b"a", 1, future, b"b", 2, 0))),
    ]
