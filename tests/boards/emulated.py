"""A project's sources, unchanged, on an emulated core whose serial port is a pseudo-terminal."""

import os
import threading
import time
import tty
from collections import deque
from contextlib import contextmanager, suppress
from pathlib import Path

import unicorn
from platformio.project.config import ProjectConfig

from targets.emulator import Emulator
from targets.toolchain import ARM_GCC, FLASH, RAM, run_tool

AVAILABLE, RECEIVED, SENT, BAUD, MICROSECONDS, CYCLES, SPI_BYTE, SELECT = range(0, 32, 4)
DEBUG_CONTROL, DWT_CONTROL, DWT_COUNT = 0xEDFC, 0x1000, 0x1004
SCRIPT = """MEMORY {{ FLASH : ORIGIN = {}, LENGTH = {}  RAM : ORIGIN = {}, LENGTH = {} }}
EXTERN(setup loop)
SECTIONS {{
  .text : {{ *(.text*) }} > FLASH
  .rodata : {{ *(.rodata*) }} > FLASH
  .ARM.exidx : {{ *(.ARM.exidx*) }} > FLASH
  .data : {{ *(.data*) *(.time_critical.*) }} > RAM AT > FLASH
  .bss : {{ *(.bss*) *(COMMON) . += 1024; }} > RAM
}}"""


def link_firmware(project, board, folder, program=""):
    """With the flags of platformio.ini, within what the board's core leaves."""
    config, environment = ProjectConfig(str(project / "platformio.ini")), f"env:{board.name}{program}"
    flags = " ".join([*config.get(environment, "build_flags"), *config.get(environment, "build_src_flags")]).split()
    flags += ["-DARDUINO_ARCH_RP2040"] * ("raspberrypi" in board.platformio["platform"])
    command = [ARM_GCC, *board.core.gcc_flags, "-Os", *flags, "-ffunction-sections", "-fdata-sections"]
    languages = {".c": ["-std=c99", "-Wconversion"], ".cpp": ["-std=c++11", "-fno-exceptions"], ".S": []}
    folder.mkdir(exist_ok=True)
    for source in (path for path in (project / "src").iterdir() if path.suffix != ".h"):
        options = [*languages[source.suffix], "-Wall", "-Wextra", "-Werror", f"-I{Path(__file__).parent / 'arduino'}"]
        run_tool([*command, *options, "-c", source, "-o", folder / f"{source.name}.o"])
    sizes = FLASH, board.flash_bytes - board.reserved_flash_bytes, RAM, board.ram_bytes - board.reserved_ram_bytes
    (folder / "limits.ld").write_text(SCRIPT.format(*sizes))
    layout = ["-T", folder / "limits.ld", "-Wl,--gc-sections,-e,setup", "-nostartfiles", "--specs=nosys.specs"]
    run_tool([*command, *folder.glob("*.o"), *layout, "-lm", "-o", folder / "firmware.elf"])
    return folder / "firmware.elf"


class EmulatedBoard:
    def __init__(self, elf, core, sensor=None, counting=False):
        self._parts, self.sensor, self._counting = (elf, core), sensor, counting
        self.incoming, self.outgoing, self.cycles = deque(), bytearray(), 0
        self.reset()

    def reset(self):
        self.emulator, self._system = Emulator(*self._parts), {}
        cpu = self.emulator._cpu
        cpu.mmio_map(0x4000_0000, 4096, self._read, None, self._write, None)
        cpu.mmio_map(0xE000_0000, 1 << 16, self._read_system, None, self._write_system, None)
        if self._counting:
            cpu.hook_add(unicorn.UC_HOOK_BLOCK, self._count, {})
        self.incoming.clear()
        self.emulator.call("setup")

    def step(self):
        self.emulator.call("loop")

    def _count(self, cpu, address, size, known):
        self.cycles += known.get((address, size)) or known.setdefault(
            (address, size), self.emulator._block(address, size)[1]
        )

    def _read(self, cpu, offset, size, data):
        if offset == RECEIVED:
            return self.incoming.popleft()
        if offset == SPI_BYTE:
            return self.sensor.answer if self.sensor else 255
        return {AVAILABLE: len(self.incoming), MICROSECONDS: time.monotonic_ns() // 1000, CYCLES: self.cycles}[
            offset
        ] % 2**32

    def _write(self, cpu, offset, size, value, data):
        if offset == SENT:
            self.outgoing.append(value)
        elif offset == SPI_BYTE and self.sensor:
            self.sensor.clock(value)
        elif offset == SELECT and self.sensor:
            self.sensor.command = None

    def _read_system(self, cpu, offset, size, data):
        enabled = self._system.get(DEBUG_CONTROL, 0) >> 24 & self._system.get(DWT_CONTROL, 0) & 1
        return self.cycles * enabled % 2**32 if offset == DWT_COUNT else self._system.get(offset, 0)

    def _write_system(self, cpu, offset, size, value, data):
        self._system[offset] = value


class Adxl355:
    """Its registers and FIFO, as Analog Devices' driver uses them. Ten rows arrive whenever its status is read."""

    def __init__(self, rows, lose_at=None):
        self.registers = {0x02: 0xED, 0x2C: 0x81, 0x2D: 1}
        self.rows, self.read_rows, self.lose_at, self.fifo = rows, 0, lose_at, deque()
        self.command, self.answer, self.paused = None, 0, False

    def clock(self, byte):
        if self.command is None:
            self.command, self.address = byte, byte >> 1
            return
        if not self.command & 1:
            self.registers[self.address] = byte
        elif self.address == 0x04:
            self.answer = self._sample()
        else:
            self.answer = self.fifo.popleft() if self.address == 0x11 else self.registers.get(self.address, 0)
        self.address += self.address != 0x11

    def _sample(self):
        overrun = self.read_rows == self.lose_at
        if not self.registers[0x2D] & 1 and not self.fifo and not self.paused:
            for row in self.rows[self.read_rows : self.read_rows + 10].tolist():
                for axis, value in enumerate(row):
                    self.fifo += (value % 2**20 << 4 | (axis == 0)).to_bytes(3, "big")
            self.read_rows += 10
        self.registers[0x05] = len(self.fifo) // 3
        return 4 * overrun


@contextmanager
def plugged_in(board, port, garble=lambda chunk: chunk, unplug_when=lambda board: False):
    """`port` becomes a link to the terminal. Unplugging takes it away for a moment, and restarts the board."""
    done, failures = threading.Event(), []

    def plug():
        ours, theirs = os.openpty()
        tty.setraw(theirs)
        os.set_blocking(ours, False)
        port.symlink_to(os.ttyname(theirs))
        return ours, theirs

    def serve(ends):
        while not done.is_set():
            with suppress(BlockingIOError):
                board.incoming += garble(os.read(ends[0], 4096))
            board.step()
            if board.outgoing:
                with suppress(BlockingIOError):
                    os.write(ends[0], garble(bytes(board.outgoing)))
                board.outgoing.clear()
            if unplug_when(board):
                port.unlink(), *map(os.close, ends), time.sleep(0.4), board.reset()
                ends = plug()
        port.unlink(), *map(os.close, ends)

    def guarded(ends):
        try:
            serve(ends)
        except Exception as error:
            failures.append(error)

    thread = threading.Thread(target=guarded, args=[plug()])
    thread.start()
    try:
        yield str(port)
    finally:
        done.set(), thread.join()
        assert not failures
