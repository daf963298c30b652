"""The frames on a board's serial port. firmware_templates/projects/application/src/link.c.j2 describes them."""

import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

VERSION = 1
FRAME_SAMPLES = 96
LONGEST_LINE = 1 << 16
MORE, LAST, BITS = 0x80, 0xC0, 6


class Kind(IntEnum):
    HELLO = 0
    DAMAGED = 1
    GOLDEN = 2
    SAMPLES = 3
    TIME = 4
    MONITOR = 5
    CAPTURE = 6
    COMMISSION = 7
    REPORT = 8
    ROWS_READ = 9


@dataclass(frozen=True)
class Frame:
    run_hash: int
    sequence: int
    kind: int
    values: Sequence[int] = ()
    version: int = VERSION


def frame_rows(channels: int) -> int:
    return max(FRAME_SAMPLES // channels, 1)


def _checksum(values: Sequence[int]) -> int:
    return zlib.crc32(np.array(values, np.int64).astype("<u4").tobytes())


def encode(frame: Frame) -> bytes:
    values, line = [frame.version, frame.run_hash, frame.sequence, int(frame.kind), *frame.values], bytearray(b"\r")
    for value in np.array([*values, _checksum(values)], np.int64).astype(np.int32).tolist():
        rest = 2 * value if value >= 0 else -2 * value - 1
        while rest >> BITS:
            line.append(MORE | rest % 2**BITS)
            rest >>= BITS
        line.append(LAST | rest)
    return bytes(line + b"\n")


def _decode(run: bytes) -> Frame | None:
    values, value, shift = [], 0, 0
    for byte in run:
        value, shift = (value | byte % 2**BITS << shift) % 2**32, min(shift + BITS, 32)
        if byte >= LAST:
            values.append(value >> 1 ^ -(value & 1))
            value = shift = 0
    if len(values) < 5 or values[-1] % 2**32 != _checksum(values[:-1]):
        return None
    return Frame(values[1] % 2**32, values[2], values[3], values[4:-1], values[0])


def decode(received: bytes) -> tuple[list[Frame | None], bytes]:
    """The frames, with None for a damaged one, and the start of the next. Text is dropped."""
    *runs, rest = re.split(rb"[\x00-\x7f]+", received)
    return [_decode(run) for run in runs if run], rest[-LONGEST_LINE:]
