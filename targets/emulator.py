"""Calling the functions of a Cortex-M binary under Unicorn, and counting what a call costs."""

import bisect
from collections import Counter
from dataclasses import dataclass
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
SPAN = 32 << 20
RETURN = FLASH + SPAN - 4
STACK_TOP, STACK_SPAN, STACK_PAINT = RAM + SPAN, 1 << 16, b"\xa5"
ARGUMENTS = (arm.UC_ARM_REG_R0, arm.UC_ARM_REG_R1, arm.UC_ARM_REG_R2, arm.UC_ARM_REG_R3)
TIMEOUT_MICROSECONDS = 300_000_000


@dataclass(frozen=True)
class Cost:
    """Instructions are counted; cycles are modelled by `targets.timing`."""

    instructions: int
    cycles_by_function: Counter[str]
    stack_bytes: int

    @property
    def cycles(self) -> int:
        return self.cycles_by_function.total()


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
        self._functions = sorted((s["st_value"] & ~1, s.name) for s in symbols if s["st_info"]["type"] == "STT_FUNC")
        self.flash_bytes = sizes[".text"] + sizes[".rodata"] + sizes[".data"]
        self.static_ram_bytes = sizes[".data"] + sizes[".bss"]
        self._free = RAM + SPAN // 2

    def place(self, data: bytes) -> int:
        """Copies `data` to unused RAM and returns its word-aligned address."""
        address, self._free = self._free, self._free + (len(data) + 7) // 4 * 4
        self._cpu.mem_write(address, data)
        return address

    def read(self, address: int, size: int) -> bytes:
        return bytes(self._cpu.mem_read(address, size))

    def call(self, function: str, *arguments: int) -> int:
        """Takes up to four integer or pointer arguments."""
        for index, value in enumerate(arguments):
            self._cpu.reg_write(ARGUMENTS[index], value)
        self._cpu.reg_write(arm.UC_ARM_REG_SP, STACK_TOP)
        self._cpu.reg_write(arm.UC_ARM_REG_LR, RETURN | 1)
        try:
            self._cpu.emu_start(self.symbols[function] | 1, RETURN, timeout=TIMEOUT_MICROSECONDS)
        except unicorn.UcError as error:
            where = self._owner(self._cpu.reg_read(arm.UC_ARM_REG_PC))
            raise TargetError(f"the emulated {self._core.name} faulted in {where}: {error}") from error
        if self._cpu.reg_read(arm.UC_ARM_REG_PC) != RETURN:
            raise TargetError(f"{function} did not return on the emulated {self._core.name}")
        return int(self._cpu.reg_read(arm.UC_ARM_REG_R0))

    def measure(self, function: str, *arguments: int) -> Cost:
        visits: Counter[tuple[int, int]] = Counter()
        jumps: Counter[int] = Counter()
        next_in_line = self.symbols[function] & ~1

        def on_block(_cpu: object, address: int, size: int, _data: None) -> None:
            nonlocal next_in_line
            visits[address, size] += 1
            if address != next_in_line:
                jumps[address] += 1
            next_in_line = address + size

        self._cpu.mem_write(STACK_TOP - STACK_SPAN, STACK_PAINT * STACK_SPAN)
        hook = self._cpu.hook_add(unicorn.UC_HOOK_BLOCK, on_block)
        self._cpu.ctl_flush_tb()  # blocks translated earlier would bypass the hook
        self.call(function, *arguments)
        self._cpu.hook_del(hook)
        self._cpu.ctl_flush_tb()

        decoder = capstone.Cs(capstone.CS_ARCH_ARM, capstone.CS_MODE_THUMB | capstone.CS_MODE_MCLASS)
        instructions, cycles, timing = 0, Counter[str](), self._core.timing
        for (address, size), count in visits.items():
            code = list(decoder.disasm_lite(self.read(address, size), address))
            if sum(length for _, length, _, _ in code) != size:
                raise TargetError(f"cannot decode the code of {self._owner(address)}")
            instructions += count * len(code)
            cycles[self._owner(address)] += count * block_cycles(timing, (line[2:] for line in code))
            cycles[self._owner(address)] += jumps.pop(address, 0) * PIPELINE_REFILL[timing]
        return Cost(instructions, cycles, len(self.read(STACK_TOP - STACK_SPAN, STACK_SPAN).lstrip(STACK_PAINT)))

    def _owner(self, address: int) -> str:
        return str(self._functions[bisect.bisect(self._functions, address, key=lambda entry: entry[0]) - 1][1])
