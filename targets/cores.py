"""The processor cores that we generate code for."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

ToolchainName = Literal["auto", "gcc", "zig"]


class TargetError(Exception):
    """A board is unknown, or a toolchain or the emulator failed."""


class Isa(StrEnum):
    """Decides which kernels a core gets."""

    PORTABLE = "portable C99"
    V6M = "ARMv6-M"
    V7M = "ARMv7-M"
    DSP = "ARMv7E-M"


@dataclass(frozen=True)
class Core:
    name: str
    isa: Isa = Isa.PORTABLE
    timing: str = ""  # the core whose instruction timings model this one
    gcc_fpu: str = ""
    zig_features: str = ""

    @property
    def is_arm(self) -> bool:
        return self.isa is not Isa.PORTABLE


CORES = {
    core.name: core
    for core in (
        Core("cortex-m0plus", Isa.V6M, "cortex-m0plus"),
        Core("cortex-m3", Isa.V7M, "cortex-m3"),
        Core("cortex-m4", Isa.DSP, "cortex-m4", "fpv4-sp-d16", "+vfp4d16sp"),
        Core("cortex-m7", Isa.DSP, "cortex-m4", "fpv5-sp-d16", "+fp_armv8d16sp"),
        Core("cortex-m33", Isa.DSP, "cortex-m4", "fpv5-sp-d16", "+dsp+fp_armv8d16sp"),
        Core("c28x"),
        Core("xtensa-lx6"),
        Core("xtensa-lx106"),
        Core("host"),
    )
}
