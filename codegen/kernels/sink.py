"""What takes a convolution's results a band of rows at a time, in place of a whole tensor."""

from dataclasses import dataclass

from codegen.kernels.kernel import Routine


@dataclass(frozen=True, eq=False)
class Sink:
    calls: dict[str, Routine]  # "pool" or "add"
    row_bytes: int
    ring_bytes: int = 0

    def scratch(self, band_rows: int) -> dict[str, int]:
        return {"held": band_rows * self.row_bytes, "ring": self.ring_bytes}
