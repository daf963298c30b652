"""The processor cores that we generate code for."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal, NamedTuple

ToolchainName = Literal["auto", "gcc", "zig"]


class TargetError(Exception):
    """A board is unknown, or a toolchain or the emulator failed."""


class Isa(StrEnum):
    """Decides which kernels a core gets."""

    PORTABLE = "portable C99"
    C28X = "C99 for the C28x"
    LX106 = "C99 for the ESP8266"
    V6M = "ARMv6-M"
    V7M = "ARMv7-M"
    DSP = "ARMv7E-M"

    @property
    def is_arm(self) -> bool:
        return self in (Isa.V6M, Isa.V7M, Isa.DSP)


class QemuMachine(NamedTuple):
    machine: str
    code: int = 0
    ram: int = 0x2000_0000


MPS2_M3 = QemuMachine("mps2-an385")  # it runs an M0+'s code too, and has more memory than QEMU's M0


@dataclass(frozen=True)
class Core:
    name: str
    isa: Isa = Isa.PORTABLE
    timing: str = ""  # the core whose instruction timings model this one
    gcc_fpu: str = ""
    zig_features: str = ""
    qemu: QemuMachine = MPS2_M3

    @property
    def is_arm(self) -> bool:
        return self.isa.is_arm

    @property
    def gcc_flags(self) -> tuple[str, ...]:
        return "-mthumb", f"-mcpu={self.name}", *((f"-mfpu={self.gcc_fpu}", "-mfloat-abi=hard") if self.gcc_fpu else ())


CORES = {
    core.name: core
    for core in (
        Core("cortex-m0plus", Isa.V6M, "cortex-m0plus"),
        Core("cortex-m3", Isa.V7M, "cortex-m3"),
        Core("cortex-m4", Isa.DSP, "cortex-m4", "fpv4-sp-d16", "+vfp4d16sp", QemuMachine("mps2-an386")),
        Core("cortex-m7", Isa.DSP, "cortex-m4", "fpv5-sp-d16", "+fp_armv8d16sp", QemuMachine("mps2-an500")),
        Core(
            "cortex-m33",
            Isa.DSP,
            "cortex-m4",
            "fpv5-sp-d16",
            "+dsp+fp_armv8d16sp",
            QemuMachine("mps2-an505", 0x1000_0000, 0x3800_0000),
        ),
        Core("c28x", Isa.C28X),
        Core("xtensa-lx6"),
        Core("xtensa-lx106", Isa.LX106),
        Core("portable"),
        Core("host"),
    )
}
