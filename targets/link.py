"""A conversation with one run's firmware, which outlasts noise, lost frames and a pulled cable."""

import random
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import serial

from targets.cores import TargetError
from targets.protocol import VERSION, Frame, Kind, decode, encode

PATIENCE_SECONDS = 30  # for a board that is busy, restarting or unplugged
FIRST_WAIT, LONGEST_WAIT, QUIET = 0.25, 2.0, 0.02
REMINDER_SECONDS = 1.0


@dataclass(frozen=True)
class Greeting:
    target: str
    hertz: int
    vectors: int  # golden ones on the board; the live program has none


class Link:
    def __init__(self, port: str, baud: int, run_hash: str, say: Callable[[str], None]) -> None:
        self._name, self._hash, self._say = port, int(run_hash, 16), say
        self._sequence = random.getrandbits(30)  # so that the board takes no request for a repeat of an old one
        self._received, self._frames = b"", deque[Frame | None]()
        self.repeats = 0
        try:
            self._port = serial.Serial(port, baud, timeout=QUIET, write_timeout=LONGEST_WAIT, exclusive=True)
        except (OSError, ValueError) as error:
            from serial.tools.list_ports import comports

            ports = ", ".join(each.device for each in comports()) or "none"
            raise TargetError(f"cannot open {port}: {error}. This computer's serial ports: {ports}.") from error

    def close(self) -> None:
        self._port.close()

    def greet(self) -> Greeting:
        hertz, vectors, *name = self.ask(Kind.HELLO)
        return Greeting("".join(chr(each % 128) for each in name), hertz, vectors)

    def ask(self, kind: Kind, values: Sequence[int] = ()) -> Sequence[int]:
        """Repeats the request until it is answered. The board does it only once."""
        self._sequence += 1
        deadline, wait = time.monotonic() + PATIENCE_SECONDS, FIRST_WAIT
        while time.monotonic() < deadline:
            self._send(kind, values)
            due = time.monotonic() + wait
            while time.monotonic() < due:
                for frame in self._arrivals():
                    if frame is None or frame.kind == Kind.DAMAGED:
                        due = min(due, time.monotonic() + QUIET)
                    elif (frame.sequence, frame.kind) == (self._sequence, kind):
                        return frame.values
            wait, self.repeats = min(2 * wait, LONGEST_WAIT), self.repeats + 1
        raise TargetError(
            f"{self._name} did not answer for {PATIENCE_SECONDS:g} s. Check the cable, and that `modelzoo flash` has "
            f"put this run's firmware on the board, which talks at {self._port.baudrate:,} baud."
        )

    def listen(self, kind: Kind) -> Iterator[Frame | None]:
        """Keeps asking for this stream, and yields what comes, or None after a pause."""
        heard, reminded = time.monotonic(), -REMINDER_SECONDS
        while (now := time.monotonic()) - heard < PATIENCE_SECONDS:
            if now - reminded >= REMINDER_SECONDS:
                self._send(kind, ())
                reminded = now
            for frame in filter(None, self._arrivals()):
                heard = time.monotonic()
                yield frame
            yield None
        raise TargetError(f"{self._name} has been silent for {PATIENCE_SECONDS:g} s. Check the cable.")

    def _send(self, kind: Kind, values: Sequence[int]) -> None:
        try:
            self._port.write(encode(Frame(self._hash, self._sequence, kind, values)))
        except OSError:
            self._reopen()

    def _arrivals(self) -> Iterator[Frame | None]:
        if not self._frames:
            try:
                self._received += self._port.read(max(self._port.in_waiting, 1) if self._port.is_open else 1)
            except OSError:
                self._reopen()
            frames, self._received = decode(self._received)
            self._frames += frames
        while self._frames:
            if (frame := self._frames.popleft()) and (frame.version, frame.run_hash) != (VERSION, self._hash):
                raise TargetError(
                    f"the board on {self._name} has the firmware of run {frame.run_hash:08x}, but this is run "
                    f"{self._hash:08x}{', of another version of mcu-modelzoo' * (frame.version != VERSION)}. Flash it "
                    "first, with `modelzoo flash`."
                )
            yield frame

    def _reopen(self) -> None:
        if self._port.is_open:
            self._say(f"Lost {self._name}. Waiting for it to come back.")
        with suppress(OSError):
            self._port.close()
            time.sleep(FIRST_WAIT)
            self._port.open()
