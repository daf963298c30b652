"""Whether code fits a board, and what its cycles come to there."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from codegen.program import Program
from codegen.render import is_placed
from targets.board import Board
from targets.cores import Core, Isa

PROGRAM_FLASH, PROGRAM_RAM = 3000, 1000  # of our programs around the library, with the serial link
SPI_FLASH = 6000  # of the Arduino core's SPI library, with the ADXL355's driver
ADXL355_SAFE_ROWS = 24  # its FIFO holds 32, and flash wait states are not modelled
CODE_ALLOWANCE, STACK_ALLOWANCE = 32_000, 1000  # for a core whose compiler we lack
FLASH_ADVICE = "Choose a smaller model or model_parameters, fewer features, quantization: 1, or a larger board"
RAM_ADVICE = "Lower frame_size or num_frame_concat, raise frame_skip, or choose a smaller model or a larger board"


@dataclass(frozen=True)
class Footprint:
    """Of a library, with its state and stack."""

    flash: int
    ram: int
    program_flash: int = PROGRAM_FLASH

    def needs(self, board: Board) -> tuple[int, int]:
        """With the board's core and a program."""
        return (
            self.flash + board.reserved_flash_bytes + self.program_flash,
            self.ram + board.reserved_ram_bytes + PROGRAM_RAM,
        )

    def spare(self, board: Board) -> tuple[float, float]:
        flash, ram = self.needs(board)
        return (board.flash_bytes or math.inf) - flash, (board.ram_bytes or math.inf) - ram


def table_bytes(programs: Iterable[Program], isa: Isa) -> tuple[int, int]:
    """Of the weights that can be placed, and of the other tables. A C28x has nothing narrower than 16 bits."""
    sizes = [0, 0]
    for layer in (layer for program in programs for layer in program.layers):
        for role, values in layer.kernel.tables.items():
            sizes[not is_placed(role, values, isa)] += values.size * max(values.itemsize, 1 + (isa is Isa.C28X))
    return sizes[0], sizes[1]


def estimated_footprint(programs: Iterable[Program], state_bytes: int, core: Core) -> Footprint:
    """On the high side. `state_bytes` is its size on this computer."""
    weights, others = table_bytes(programs, core.isa)
    ram = state_bytes * (1 + (core.isa is Isa.C28X)) + others * (core.isa is Isa.LX106) + STACK_ALLOWANCE
    return Footprint(weights + others + CODE_ALLOWANCE, ram)


def fit_figures(board: Board, footprint: Footprint) -> dict[str, Any]:
    (flash, ram), (spare_flash, spare_ram) = footprint.needs(board), footprint.spare(board)
    problems = [
        f"it needs {'about ' * (not board.core.is_arm)}{needed:,} bytes of {kind} ({own:,} for itself, and the rest "
        f"for the board's core and our program), but {board.name} has {available:,}. {advice}."
        for kind, needed, own, available, spare, advice in (
            ("flash", flash, footprint.flash, board.flash_bytes, spare_flash, FLASH_ADVICE),
            ("RAM", ram, footprint.ram, board.ram_bytes, spare_ram, RAM_ADVICE),
        )
        if spare < 0
    ]
    return {
        "fits": not problems,
        "problem": f"the model does not fit: {' And '.join(problems)}" if problems else None,
        "flash_share": board.flash_bytes and flash / board.flash_bytes,
        "ram_share": board.ram_bytes and ram / board.ram_bytes,
    }


def adxl355_problems(spare_flash: float, latency: float | None, rate: float) -> Iterator[str]:
    if spare_flash < SPI_FLASH:
        yield "may not fit the flash"
    if latency and latency * rate > ADXL355_SAFE_ROWS:
        yield f"may lose samples, because the sensor's FIFO must last through an inference of {1000 * latency:.1f} ms"


def time_figures(
    board: Board, hertz: int | None, latency: int | None, per_decision: int | None, per_second: int | None
) -> dict[str, float | None]:
    """From cycles. Energy counts only the time that the core computes."""

    def seconds(cycles: int | None) -> float | None:
        return cycles / hertz if cycles and hertz else None

    busy = seconds(per_decision)
    return {
        "latency_seconds": seconds(latency),
        "real_time_share": seconds(per_second),
        "microjoules": 1000 * board.milliwatts * busy if busy and board.milliwatts else None,
    }
