"""Which files are recordings, and the reader of each kind."""

from pathlib import Path, PurePath

from modelzoo.data.arrays import read_edge_impulse, read_mat, read_npy
from modelzoo.data.audio import read_audio
from modelzoo.data.table import MOST_SAMPLES, Table
from modelzoo.data.text_table import read_text_table
from modelzoo.errors import UserError

TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".dat")
AUDIO_SUFFIXES = (".wav", ".flac")
SUFFIXES = (*TEXT_SUFFIXES, ".npy", ".mat", *AUDIO_SUFFIXES)
KINDS = f"{', '.join(SUFFIXES)}, Edge Impulse's .json"


def suffix_of(path: PurePath) -> str:
    """A gzipped text file has the suffix of its content."""
    inner = PurePath(path.stem).suffix.lower()
    return inner if path.suffix.lower() == ".gz" and inner in (*TEXT_SUFFIXES, ".json") else path.suffix.lower()


def is_audio(name: str) -> bool:
    return suffix_of(PurePath(name)) in AUDIO_SUFFIXES


def is_recording(path: Path) -> bool:
    """Pickles count, so that they are refused by name and not passed over."""
    if path.suffix.lower() == ".json":  # most such files beside recordings are notes
        with path.open("rb") as stream:
            return b'"interval_ms"' in stream.read(4096)
    return suffix_of(path) in (*SUFFIXES, ".json", ".pkl")


def read_table(
    path: Path,
    name: str,
    variables: int | tuple[int, ...] | tuple[str, ...],
    decimal: str | None,
    most: int = MOST_SAMPLES,
) -> Table:
    match suffix_of(path):
        case ".pkl":
            raise UserError(f"{name} is a pickle, and loading one can run any code. Save it as CSV or .npy.")
        case ".cbor":
            raise UserError(f"{name} is in Edge Impulse's CBOR format. Export the project with JSON or WAV files.")
        case ".npy":
            return read_npy(path, name, variables if isinstance(variables, int) else len(variables))
        case ".mat":
            return read_mat(path, name)
        case ".json":
            return read_edge_impulse(path, name)
        case suffix if suffix in AUDIO_SUFFIXES:
            return read_audio(path, name, variables == 1, most)
    return read_text_table(path, name, decimal)
