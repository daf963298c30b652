"""What `compile`, `bench` and `verify` print."""

import textwrap
from collections import defaultdict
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


def bench_summary(results: dict[str, Any], layered: bool) -> str:
    parts = [f"{name}: {_costs(each)}" for name, each in results.items() if layered and each.get("layers")]
    if any(each["flash_share"] or not each.get("layers") for each in results.values()) or not parts:
        parts.append(_comparison(results))
    return "\n\n".join(parts)


def _comparison(results: dict[str, Any]) -> str:
    def cell(value: float | None, form: str, unit: float = 1) -> str:
        return "-" if value is None else form.format(value / unit)

    rows = [["Target", "MHz", "Fits", "Flash", "RAM", "Latency ms", "Real time", "Energy uJ", "At mW", "Cycles"]]
    sources = defaultdict(list)
    for name, each in results.items():
        rows.append(
            [
                name,
                cell(each["clock_hz"], "{:g}", 1e6),
                "yes" if each["fits"] else "NO",
                *(cell(each[key], "{:.0%}") for key in ("flash_share", "ram_share")),
                cell(each["latency_seconds"], "{:,.2f}", 1e-3),
                cell(each["real_time_share"], "{:.1%}"),
                cell(each["microjoules"], "{:,.1f}"),
                cell(each["milliwatts"], "{:g}"),
                {"board": "on the board", None: "unknown"}.get(each["timing_model"], "modelled"),
            ]
        )
        if each["microjoules"]:
            sources[each["power_source"]].append(name)
    notes = [
        "Flash and RAM include an allowance for the board's core. Latency runs from the last sample to the decision.",
        "Modelled cycles come from emulated instructions, with no flash wait states. `verify --port` measures them.",
        *["Energy is estimated for each decision, from the time that it computes and these powers:"] * bool(sources),
        *(f"  {', '.join(names)}: {source}" for source, names in sources.items()),
        *(f"{name}: {each['problem']}" for name, each in results.items() if each["problem"]),
    ]
    return "\n".join([aligned_rows(rows), "", *notes])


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
    method = f"{costs['compiler']}; cycles are modelled from emulated instructions."
    return f"{method}\n{textwrap.indent(aligned_rows(rows), '  ')}"


def verify_summary(results: dict[str, Any]) -> str:
    lines = []
    for name, each in results.items():
        lines.append(
            f"{name}: gives the expected results for {each['inputs']:,} inputs, on the {each['verified_on']}."
            if each["match"]
            else f"{name}: DIFFERS, first at {each['first_difference']}."
        )
        if board := each.get("board"):
            cycles = f" ({board['network_cycles']:,} cycles)" if board["network_cycles"] else ""
            lines.append(f"The network takes {board['network_microseconds']:,} us{cycles}. Recorded in results.json.")
    return "\n".join(lines)
