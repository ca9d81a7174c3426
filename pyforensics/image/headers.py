"""The few header facts that the decoders do not report."""

from __future__ import annotations

import re
import struct
from typing import IO

JXL_RATIOS = ((1, 1), (12, 10), (4, 3), (3, 2), (16, 9), (5, 4), (2, 1))
JPEG_MARKER = re.compile(rb"\xff([^\x00\xd0-\xd7\xff])")  # not a stuffed byte, a restart or padding
START_OF_SCAN, END_OF_IMAGE = b"\xda", b"\xd9"


def jxl_header(file: IO[bytes]) -> tuple[int, int, int]:
    """Width, height and orientation, from the start of a JPEG XL codestream."""
    if file.read(2) != b"\xff\x0a":
        file.seek(0)
        while True:
            size, kind = struct.unpack(">I4s", file.read(8))
            rest = struct.unpack(">Q", file.read(8))[0] - 16 if size == 1 else size - 8
            if kind in (b"jxlc", b"jxlp"):
                break
            file.seek(max(rest, 0), 1)
        file.seek(2 + 4 * (kind == b"jxlp"), 1)
    bits = int.from_bytes(file.read(16), "little")

    def take(count: int) -> int:
        nonlocal bits
        bits, value = divmod(bits, 1 << count)
        return value

    in_eighths = take(1)

    def side() -> int:
        return 8 * (take(5) + 1) if in_eighths else take((9, 13, 18, 30)[take(2)]) + 1

    height, ratio = side(), take(3)
    width = height * JXL_RATIOS[ratio - 1][0] // JXL_RATIOS[ratio - 1][1] if ratio else side()
    has_orientation = not take(1) and take(1)
    return width, height, take(3) + 1 if has_orientation else 1


def lacks_scans(jpeg: bytes) -> bool:
    """Whether a progressive JPEG ends while coefficients that it began still lack their last bits."""
    missing_bits: dict[tuple[int, int], int] = {}
    position = 2
    while (marker := JPEG_MARKER.search(jpeg, position)) and marker[1] != END_OF_IMAGE:
        position = marker.end() + int.from_bytes(jpeg[marker.end() : marker.end() + 2])
        if marker[1] == START_OF_SCAN:
            *components, first, last, bits = jpeg[marker.end() + 3 : position]
            missing_bits |= {(part, index): bits & 15 for part in components[::2] for index in range(first, last + 1)}
    return any(missing_bits.values()) or len(missing_bits) % 64 > 0
