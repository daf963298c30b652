"""What `compile`, `bench` and `verify` print."""

import textwrap
from typing import Any

from modelzoo.report.listing import aligned_rows


def compile_summary(result: dict[str, Any]) -> str:
    lines = [f"Wrote {path}" for path in result["files"]]
    lines.append(
        f"{result['layers']} layers and {result['macs']:,} MACs for {result['target']}: "
        f"{result['table_bytes']:,} bytes of weights and tables, and {result['arena_bytes']:,} of RAM."
    )
    if loss := result["calibration"]:
        lines.append(f"Quantized to int8. The C against the float model, on the {loss['samples']} calibration samples:")
        for each in loss["outputs"]:
            same = "" if each["same_largest"] is None else f", same largest element in {each['same_largest']:.1%}"
            lines.append(
                f"  {each['name']}: signal to noise {each['signal_to_noise_db']:.1f} dB, largest "
                f"error {each['largest_error']:.3g}{same}"
            )
    return "\n".join(lines)


def bench_summary(results: dict[str, Any]) -> str:
    return "\n\n".join(
        f"{name}: {_costs(costs) if costs else 'not an Arm core, so nothing can be counted.'}"
        for name, costs in results.items()
    )


def _costs(costs: dict[str, Any]) -> str:
    def row(name: str, origin: str, shape: str, macs: int, cycles: int, flash: int, ram: int) -> list[str]:
        per_mac = f"{cycles / macs:.2f}" if macs else ""
        return [
            name,
            origin,
            shape,
            *(f"{count:,}" if count else "" for count in (macs, cycles)),
            per_mac,
            f"{flash:,}",
            f"{ram:,}" if ram else "",
        ]

    layers = costs["layers"]
    rows = [["Layer", "From", "Output", "MACs", "Cycles", "Per MAC", "Flash B", "RAM B"]]
    for each in layers:
        origin = each["origin"] if len(each["origin"]) <= 28 else f"...{each['origin'][-25:]}"
        counts = (each[key] for key in ("macs", "cycles", "flash_bytes", "ram_bytes"))
        rows.append(row(each["function"].removeprefix("model_"), origin, "x".join(map(str, each["shape"])), *counts))
    rows.append(
        row("shared kernels", "", "", 0, 0, costs["flash_bytes"] - sum(each["flash_bytes"] for each in layers), 0)
    )
    rows.append(
        row(
            "total",
            "",
            "",
            sum(each["macs"] for each in layers),
            costs["cycles"],
            costs["flash_bytes"],
            costs["ram_bytes"],
        )
    )
    method = (
        f"{costs['compiler']}; cycles are modelled from emulated instructions, with {costs['timing_model']} timings."
    )
    return f"{method}\n{textwrap.indent(aligned_rows(rows), '  ')}"


def verify_summary(results: dict[str, Any]) -> str:
    return "\n".join(
        f"{name}: matches the interpreter on {each['inputs']} inputs, on the {each['verified_on']}."
        if each["match"]
        else f"{name}: DIFFERS, first at {each['first_difference']}."
        for name, each in results.items()
    )
