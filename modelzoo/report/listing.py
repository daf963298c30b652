"""What `modelzoo list` prints."""

from collections.abc import Iterable, Sequence

from modelzoo.catalogue import example_folders, feature_presets, model_definitions
from targets.board import boards

REFERENCE_WINDOW = (3, 64, 1)


def aligned_rows(rows: Iterable[Sequence[object]]) -> str:
    cells = [list(map(str, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def listing(kind: str) -> str:
    return aligned_rows({"models": _models, "presets": _presets, "targets": _targets, "examples": _examples}[kind]())


def _models() -> Iterable[Sequence[object]]:
    from modelzoo.models.layers import count_macs, count_parameters, size_model

    yield "Model", "Parameters", "MACs", f"(for a window of {REFERENCE_WINDOW[0]} x {REFERENCE_WINDOW[1]})"
    for name, definition in model_definitions().items():
        layers = size_model(name, REFERENCE_WINDOW)
        yield name, f"{count_parameters(layers):,}", f"{count_macs(layers):,}", definition["description"]


def _presets() -> Iterable[Sequence[object]]:
    yield "Preset", "Channels", "Frame", "Features", "Frames"
    for name, preset in feature_presets().items():
        sizes = (preset.get(key, "yours") for key in ("frame_size", "feature_size_per_frame"))
        yield name, preset.get("variables", 1), *sizes, preset.get("num_frame_concat", 1)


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
