"""What `modelzoo list` prints."""

from collections.abc import Iterable, Sequence
from typing import Any

from modelzoo.catalogue import example_folders, feature_presets, model_definitions, sweep_spaces
from targets.board import boards

REFERENCE_FEATURES: dict[str, Any] = {
    "variables": 3,
    "frame_size": 16,
    "num_frame_concat": 4,
    "feat_ext_transform": ["CONCAT"],
}


def aligned_rows(rows: Iterable[Sequence[object]]) -> str:
    cells = [list(map(str, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in cells)


def listing(kind: str) -> str:
    return aligned_rows(
        {"models": _models, "presets": _presets, "targets": _targets, "examples": _examples, "spaces": _spaces}[kind]()
    )


def _models() -> Iterable[Sequence[object]]:
    yield (
        "Model",
        "Parameters",
        "MACs",
        "(for {variables} channels of {num_frame_concat} frames of {frame_size} features, and 4 classes)".format(
            **REFERENCE_FEATURES
        ),
    )
    for name, definition in model_definitions().items():
        sizes = "".join(f" ({key}: {value})" for key, value in definition.get("parameters", {}).items())
        counts = [f"{count:,}" for count in definition.get("reference_size", ())] or ["", ""]
        yield name, *counts, definition["description"] + sizes


def _presets() -> Iterable[Sequence[object]]:
    yield "Preset", "Channels", "Frame", "Features", "Frames"
    for name, preset in feature_presets().items():
        sizes = (
            preset.get("frame_size", "yours"),
            preset.get("feature_size_per_frame", preset.get("mel_filters", "yours")),
        )
        yield name, preset.get("variables", 1), *sizes, preset.get("num_frame_concat", 1)


def _spaces() -> Iterable[Sequence[object]]:
    from modelzoo.search.space import size

    yield "Space", "Points"
    yield from ((name, size(space)) for name, space in sweep_spaces().items())


def _targets() -> Iterable[Sequence[object]]:
    yield "Target", "Board", "Core", "MHz", "Flash KB", "RAM KB", "Kernels"
    for board in boards().values():
        sizes = ((board.clock_hz, 1_000_000), (board.flash_bytes, 1024), (board.ram_bytes, 1024))
        yield (
            board.name,
            board.title,
            board.core.name,
            *(size // unit if size else "" for size, unit in sizes),
            board.core.isa,
        )


def _examples() -> Iterable[Sequence[object]]:
    yield "Example", "About", "Configs"
    for name, folder in example_folders().items():
        title = (folder / "README.md").read_text(encoding="utf-8").splitlines()[0].lstrip("# ")
        yield name, title, ", ".join(sorted(path.name for path in folder.glob("*.yaml")))
