"""Reads a cubin: a digest of its code, and the resources that each of its kernels takes."""

import hashlib
import re
import struct
from collections.abc import Iterator
from typing import NamedTuple

ELF = b"\x7fELF"
FATBIN = struct.pack("<I", 0xBA55ED50)
NO_BITS = 8
# What a GPU runs or reads. Notes, names and debug data change with every toolkit.
MEANINGFUL = re.compile(
    r"(\.nv\.(cap)?merc)?(\.rela?)?\.(text|nv\.(constant|global|shared|local|info))"
)
# The attributes in `.nv.info`.
FRAME_SIZE, REGISTER_COUNT, TOOLKIT_VERSION = 0x11, 0x2F, 0x37
SIZED_ATTRIBUTE = 4
SYMBOL_BYTES = 24
# Marks a kernel in a symbol's `st_other`, as opposed to a function that kernels call.
ENTRY_POINT = 0x10
INSTRUCTION_BYTES = 16


class Resources(NamedTuple):
    symbol: str
    registers: int
    stack_bytes: int
    instructions: int


def resources(images: list[bytes]) -> Iterator[Resources]:
    for payload in (payload for image in images for payload in payloads(image)):
        if not payload.startswith(ELF):
            continue
        named = dict(sections(payload))
        # Each of these attributes holds the index of a symbol, and a value.
        values = {
            (attribute, symbol): value
            for attribute, entry in attributes(named.get(".nv.info", b""))
            if attribute in (FRAME_SIZE, REGISTER_COUNT)
            for symbol, value in [struct.unpack_from("<II", entry, 4)]
        }
        table = named.get(".symtab", b"")
        for index in range(len(table) // SYMBOL_BYTES):
            start, _, other = struct.unpack_from("<IBB", table, index * SYMBOL_BYTES)
            symbol = string_at(named[".strtab"], start)
            if other & ENTRY_POINT and (text := named.get(f".text.{symbol}")):
                registers = values.get((REGISTER_COUNT, index), 0)
                stack = values.get((FRAME_SIZE, index), 0)
                yield Resources(symbol, registers, stack, len(text) // INSTRUCTION_BYTES)


def digest(images: list[bytes]) -> str:
    """It ignores the kernels' names and the toolkit's version."""
    summary = hashlib.sha256()
    for payload in (payload for image in images for payload in payloads(image)):
        parts = sorted(meaningful(payload)) if payload.startswith(ELF) else [("", payload)]
        for name, data in parts:
            summary.update(f"{name} {len(data)}\n".encode() + data)
    return summary.hexdigest()


def has_code(image: bytes) -> bool:
    """Some releases give a host function an empty cubin."""
    return any(not payload.startswith(ELF) or b".text." in payload for payload in payloads(image))


def payloads(image: bytes) -> Iterator[bytes]:
    """Releases before 4.3 keep a bare cubin, and later ones wrap it in a fatbin."""
    if not image.startswith(FATBIN):
        yield image
        return
    at, size = struct.unpack_from("<HQ", image, 6)
    end = at + size
    while at < end:
        header, size = struct.unpack_from("<IQ", image, at + 4)
        yield image[at + header : at + header + size]
        at += max(header + size, 1)


def sections(cubin: bytes) -> Iterator[tuple[str, bytes]]:
    (table,) = struct.unpack_from("<Q", cubin, 0x28)
    step, count, names = struct.unpack_from("<HHH", cubin, 0x3A)
    headers = [struct.unpack_from("<IIQQQQ", cubin, table + at * step) for at in range(count)]
    for name, kind, _, _, offset, size in headers:
        data = b"%d" % size if kind == NO_BITS else cubin[offset : offset + size]
        yield string_at(cubin, headers[names][4] + name), data


def string_at(data: bytes, start: int) -> str:
    return data[start : data.index(0, start)].decode(errors="replace")


def meaningful(cubin: bytes) -> Iterator[tuple[str, bytes]]:
    named = list(sections(cubin))
    kernels = [name.removeprefix(".text") for name, _ in named if name.startswith(".text.")]
    for name, data in named:
        if MEANINGFUL.match(name):
            kernel = max((one for one in kernels if name.endswith(one)), key=len, default=None)
            plain = f"{name.removesuffix(kernel)}.{kernels.index(kernel)}" if kernel else name
            yield plain, without_toolkit_version(data) if ".nv.info" in plain else data


def attributes(info: bytes) -> Iterator[tuple[int, bytes]]:
    """The number of each attribute, and its whole entry."""
    at = 0
    while at + 4 <= len(info):
        form, attribute, size = struct.unpack_from("<BBH", info, at)
        end = at + 4 + (size if form == SIZED_ATTRIBUTE else 0)
        yield attribute, info[at:end]
        at = end


def without_toolkit_version(info: bytes) -> bytes:
    return b"".join(entry for number, entry in attributes(info) if number != TOOLKIT_VERSION)
