"""Writes an export into a folder, which may hold an earlier export and other people's files."""

from collections.abc import Callable, Mapping
from importlib.metadata import version
from pathlib import Path

from ..core.files import Chunks, write_together

MARK = "Written by `ukern export`"


def banner() -> str:
    return f"{MARK} from ukern {version('ukern')}, under the MIT licence."


def _is_ours(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as stream:
        return MARK.encode() in stream.readline(200)


def write(
    folder: Path, files: Mapping[str, str | Chunks], header: str, is_known: Callable[[str], bool]
) -> None:
    """Text gets the banner. An earlier export must have the same `header`, and of its other files,
    those with a known name go: the rest are copies that a user has made."""
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"an export needs a folder, which {folder} is not")
    present = {path.name: path for path in folder.iterdir()} if folder.exists() else {}
    if taken := sorted(name for name in files if name in present and not _is_ours(present[name])):
        raise ValueError(
            f"{folder / taken[0]} is not from an earlier export; choose another folder"
        )
    headers = [name for name, path in present.items() if name.endswith(".h") and _is_ours(path)]
    if "Makefile" in present and headers and header not in headers:
        raise ValueError(f"{folder} holds an export of another name; choose another folder")
    folder.mkdir(parents=True, exist_ok=True)
    stale = [present[name] for name in present.keys() - files.keys() if is_known(name)]
    contents: dict[Path, Chunks] = {}
    for name, content in files.items():
        if isinstance(content, str):
            content = [f"{'#' if name == 'Makefile' else '//'} {banner()}\n{content}".encode()]
        contents[folder / name] = content
    write_together(contents, remove=filter(_is_ours, stale))
