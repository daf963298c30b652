"""Calling the functions of a library built for this computer, in the same way as on the emulator."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class Host:
    """One thread may use it at a time. Another thread takes a `Host` of the same `path`."""

    def __init__(self, library: Path) -> None:
        self.path, self._library = library, ctypes.CDLL(str(library))
        self._buffers: list[ctypes.Array[ctypes.c_char]] = []

    def place(self, data: bytes) -> int:
        self._buffers.append(ctypes.create_string_buffer(data, len(data) + 16))
        return ctypes.addressof(self._buffers[-1])

    @contextmanager
    def temporaries(self) -> Iterator[None]:
        """Frees what is placed inside it."""
        kept = len(self._buffers)
        try:
            yield
        finally:
            del self._buffers[kept:]

    def read(self, address: int, size: int) -> bytes:
        return ctypes.string_at(address, size)

    def write(self, address: int, data: bytes) -> None:
        ctypes.memmove(address, data, len(data))

    def call(self, function: str, *arguments: int) -> int:
        """Arguments are sizes or pointers, and a result fits 32 bits."""
        return int(getattr(self._library, function)(*map(ctypes.c_size_t, arguments)))
