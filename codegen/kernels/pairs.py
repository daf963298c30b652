"""Planes whose words each hold two neighbouring inputs."""

from collections.abc import Iterable

from codegen import ir
from codegen.kernels.kernel import Routine
from targets.cores import Isa

Taps = tuple[int | None, ...]  # those that meet the first and the second value of a word


def choose_pairing(op: ir.Conv, isa: Isa) -> str | None:
    """Either "dual" or "lanes", as in `schemes`. None where a word can hold only one value."""
    if op.requant and isa is Isa.DSP:
        return "dual"
    return "lanes" if op.requant and isa.is_arm and abs(op.weights.astype(int)).max() < 128 else None


def taps_by_word(places: Iterable[int], per_word: int = 2) -> dict[int, Taps]:
    """`places` says which value of the plane each tap meets."""
    words: dict[int, list[int | None]] = {}
    for tap, place in enumerate(places):
        words.setdefault(place // per_word, [None] * per_word)[place % per_word] = tap
    return {word: tuple(taps) for word, taps in words.items()}


def pair_routine(pairing: str | None) -> dict[str, Routine]:
    return {"pair": Routine("pair", "kernels/pair.c.j2", {"pairing": pairing})} if pairing else {}


def stage_routine(source: ir.Tensor, pairing: str | None, step: int, fixed: tuple[int, int] | None) -> Routine:
    """A line's inputs lie `step` apart. `fixed` is its padding and its length, where all lines share them."""
    parameters = {"pairing": pairing, "dtype": source.dtype, "fixed": fixed, "step": step}
    return Routine("stage_plane", "kernels/stage_plane.c.j2", parameters, calls=pair_routine(pairing))
