"""A cycle model from the instruction timings in Arm's Cortex-M0+, M3 and M4 reference manuals.

It assumes zero wait states, no cache misses and no pipeline hazards.
"""

from collections.abc import Iterable

REGISTER_LISTS = ("ldm", "stm", "push", "pop", "vldm", "vstm", "vpush", "vpop")
MULTI_CYCLE = {
    "cortex-m0plus": {},
    "cortex-m3": {"mla": 2, "mls": 2, "smull": 4, "umull": 4, "smlal": 5, "umlal": 5, "sdiv": 7, "udiv": 7},
    "cortex-m4": {"sdiv": 7, "udiv": 7, "vdiv": 14, "vsqrt": 14}
    | dict.fromkeys(("vmla", "vmls", "vnml", "vfma", "vfms", "vfnm"), 3),
}
PIPELINE_REFILL = {"cortex-m0plus": 1, "cortex-m3": 2, "cortex-m4": 2}


def block_cycles(core: str, instructions: Iterable[tuple[str, str]]) -> int:
    """Cycles of straight-line (mnemonic, operands), without the refill after a taken branch."""
    pipelined = core != "cortex-m0plus"
    total, after_load = 0, False
    for mnemonic, operands in instructions:
        is_load = False
        if mnemonic.startswith(REGISTER_LISTS):
            registers = operands[operands.index("{") + 1 : -1].split(", ")
            total += 1 + sum(2 if register[0] == "d" else 1 for register in registers)
        elif mnemonic.startswith(("ldrd", "strd")) or (mnemonic.startswith(("vldr", "vstr")) and operands[0] == "d"):
            total += 3
        elif mnemonic.startswith(("ldr", "vldr")):
            total += 1 if after_load and pipelined else 2
            is_load = True
        elif mnemonic.startswith("vstr") or (not pipelined and (mnemonic.startswith("str") or mnemonic == "bl")):
            total += 2
        else:
            total += next((cost for prefix, cost in MULTI_CYCLE[core].items() if mnemonic.startswith(prefix)), 1)
        after_load = is_load
    return total
