"""Writes an export into a folder, which may hold an earlier export and other people's files."""

from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path

from ..core.files import write_together
from .sources import known_names

MARK = "Written by `ukern export`"


def _is_ours(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as stream:
        return MARK.encode() in stream.readline(200)


def write(folder: Path, files: Mapping[str, str]) -> None:
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"-o must name a folder, which {folder} is not")
    folder.mkdir(parents=True, exist_ok=True)
    present = {path.name: path for path in folder.iterdir()}
    if taken := sorted(name for name in files if name in present and not _is_ours(present[name])):
        raise ValueError(
            f"{folder / taken[0]} is not from an earlier export; choose another folder"
        )
    stale = [present[name] for name in present.keys() - files.keys() if name in known_names()]
    banner = f"{MARK} from ukern {version('ukern')}, under the MIT licence."
    texts = {
        folder / name: f"{'#' if name == 'Makefile' else '//'} {banner}\n{text}"
        for name, text in files.items()
    }
    write_together(texts, remove=filter(_is_ours, stale))
