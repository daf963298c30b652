"""Calling the functions of a Cortex-M binary under Unicorn, and counting what a call costs."""

import bisect
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import capstone
import unicorn
from elftools.elf.elffile import ELFFile
from unicorn import arm_const as arm

from targets.cores import Core, TargetError
from targets.timing import PIPELINE_REFILL, block_cycles
from targets.toolchain import FLASH, RAM

CPU_MODELS = {
    "cortex-m0plus": arm.UC_CPU_ARM_CORTEX_M0,
    "cortex-m3": arm.UC_CPU_ARM_CORTEX_M3,
    "cortex-m4": arm.UC_CPU_ARM_CORTEX_M4,
    "cortex-m7": arm.UC_CPU_ARM_CORTEX_M7,
    "cortex-m33": arm.UC_CPU_ARM_CORTEX_M33,
}
SPAN = 256 << 20
RETURN = FLASH + SPAN - 4
STACK_TOP, STACK_SPAN, STACK_PAINT = RAM + SPAN, 1 << 16, b"\xa5"
ARGUMENTS = (arm.UC_ARM_REG_R0, arm.UC_ARM_REG_R1, arm.UC_ARM_REG_R2, arm.UC_ARM_REG_R3)
PATIENCE_SECONDS = 300


@dataclass(frozen=True)
class Cost:
    """Instructions are counted; cycles are modelled by `targets.timing`."""

    instructions: int
    cycles_by_function: Counter[str]
    stack_bytes: int
    sections: list[int]  # cycles from one call of the marker to the next, without its own

    @property
    def cycles(self) -> int:
        return self.cycles_by_function.total()


@lru_cache(1 << 14)
def _decoded(code: bytes, timing: str) -> tuple[int, int] | None:
    """With a decoder of its own, because threads cannot share one."""
    lines = list(
        capstone.Cs(capstone.CS_ARCH_ARM, capstone.CS_MODE_THUMB | capstone.CS_MODE_MCLASS).disasm_lite(code, 0)
    )
    whole = sum(length for _, length, _, _ in lines) == len(code)
    return (len(lines), block_cycles(timing, (line[2:] for line in lines))) if whole else None


class Emulator:
    def __init__(self, elf_path: Path, core: Core) -> None:
        self._core = core
        self._cpu = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB)
        self._cpu.ctl_set_cpu_model(CPU_MODELS[core.name])
        self._cpu.mem_map(FLASH, SPAN, unicorn.UC_PROT_READ | unicorn.UC_PROT_EXEC)
        self._cpu.mem_map(RAM, SPAN)
        with elf_path.open("rb") as stream:
            elf = ELFFile(stream)
            sizes = Counter({section.name: section["sh_size"] for section in elf.iter_sections()})
            for name in (".text", ".rodata", ".data"):
                if section := elf.get_section_by_name(name):
                    self._cpu.mem_write(section["sh_addr"], section.data())
            symbols = [symbol for table in elf.iter_sections("SHT_SYMTAB") for symbol in table.iter_symbols()]  # type: ignore[attr-defined]
        self.symbols: dict[str, int] = {symbol.name: symbol["st_value"] for symbol in symbols}
        self.sizes: dict[str, int] = {symbol.name: symbol["st_size"] for symbol in symbols}
        self._functions = sorted((s["st_value"] & ~1, s.name) for s in symbols if s["st_info"]["type"] == "STT_FUNC")
        self.flash_bytes = sizes[".text"] + sizes[".rodata"] + sizes[".data"]
        self.static_ram_bytes = sizes[".data"] + sizes[".bss"]
        self._free = RAM + SPAN // 2

    def place(self, data: bytes) -> int:
        """Copies `data` to unused RAM and returns its word-aligned address."""
        address, self._free = self._free, self._free + (len(data) + 7) // 4 * 4
        if self._free > STACK_TOP - STACK_SPAN:
            raise TargetError("the inputs and outputs are too large for the emulator")
        self.write(address, data)
        return address

    @contextmanager
    def temporaries(self) -> Iterator[None]:
        """Frees what is placed inside it."""
        kept = self._free
        yield
        self._free = kept

    def write(self, address: int, data: bytes) -> None:
        self._cpu.mem_write(address, data)

    def read(self, address: int, size: int) -> bytes:
        return bytes(self._cpu.mem_read(address, size))

    def call(self, function: str, *arguments: int) -> int:
        """Takes up to four integer or pointer arguments."""
        for index, value in enumerate(arguments):
            self._cpu.reg_write(ARGUMENTS[index], value)
        self._cpu.reg_write(arm.UC_ARM_REG_SP, STACK_TOP)
        self._cpu.reg_write(arm.UC_ARM_REG_LR, RETURN | 1)
        # Not Unicorn's timeout: its choice of clock is a global that each new emulator resets, which fires it early.
        watchdog = threading.Timer(PATIENCE_SECONDS, self._cpu.emu_stop)
        try:
            watchdog.start()
            self._cpu.emu_start(self.symbols[function] | 1, RETURN)
        except unicorn.UcError as error:
            where = self._owner(self._cpu.reg_read(arm.UC_ARM_REG_PC))
            raise TargetError(f"the emulated {self._core.name} faulted in {where}: {error}") from error
        finally:
            watchdog.cancel()
        if self._cpu.reg_read(arm.UC_ARM_REG_PC) != RETURN:
            raise TargetError(f"{function} did not return on the emulated {self._core.name}")
        return int(self._cpu.reg_read(arm.UC_ARM_REG_R0))

    def measure(self, function: str, *arguments: int, marker: str | None = None) -> Cost:
        visits: list[Counter[tuple[int, int, bool]]] = [Counter()]  # by address, size, and whether a jump led there
        next_in_line, boundary = self.symbols[function] & ~1, self.symbols[marker] & ~1 if marker else None

        def on_block(_cpu: object, address: int, size: int, _data: None) -> None:
            nonlocal next_in_line
            if address == boundary:
                visits.append(Counter())
            visits[-1][address, size, address != next_in_line] += 1
            next_in_line = address + size

        self.write(STACK_TOP - STACK_SPAN, STACK_PAINT * STACK_SPAN)
        hook = self._cpu.hook_add(unicorn.UC_HOOK_BLOCK, on_block)
        self._cpu.ctl_flush_tb()  # blocks translated earlier would bypass the hook
        self.call(function, *arguments)
        self._cpu.hook_del(hook)
        self._cpu.ctl_flush_tb()

        instructions, cycles, sections = 0, Counter[str](), []
        for section in visits:
            spent = Counter[str]()
            for (address, size, jumped), count in section.items():
                length, block = self._block(address, size)
                instructions += count * length
                spent[self._owner(address)] += count * (block + jumped * PIPELINE_REFILL[self._core.timing])
            cycles += spent
            sections.append(spent.total() - spent[marker or ""])
        return Cost(
            instructions, cycles, len(self.read(STACK_TOP - STACK_SPAN, STACK_SPAN).lstrip(STACK_PAINT)), sections
        )

    def _block(self, address: int, size: int) -> tuple[int, int]:
        """Its instructions and cycles."""
        if not (counted := _decoded(self.read(address, size), self._core.timing)):
            raise TargetError(f"cannot decode the code of {self._owner(address)}")
        return counted

    def _owner(self, address: int) -> str:
        return str(self._functions[bisect.bisect(self._functions, address, key=lambda entry: entry[0]) - 1][1])
