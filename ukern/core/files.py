"""Writes files so that each is replaced whole or not at all."""

import errno
import os
import re
import shutil
import stat
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

Name = str | os.PathLike[str]
Chunks = Iterable[bytes | memoryview]  # of one file

MOST_LINKS = 40  # as Linux follows


def write(path: Name, text: str) -> None:
    with replacing(path) as stream:
        stream.write(text.encode())


@contextmanager
def replacing(path: Name) -> Iterator[IO[bytes]]:
    """A seekable stream, whose bytes reach `path` only if the block ends well.

    A link is followed and permissions stay. A pipe, a device or /dev/stdout is written into.
    """
    with _named(path):
        if is_stream(path):
            with tempfile.TemporaryFile() as spool:
                yield spool
                _pour(spool, path)
            return
        target = real_path(path)
        with _draft(target) as (draft, stream):
            yield stream
            _settle(stream)
            try:
                draft.replace(target)
            except OSError as error:
                if error.errno != errno.EBUSY:
                    raise
                _overwrite(target, draft)


def write_together(contents: Mapping[Path, Chunks], remove: Iterable[Path] = ()) -> None:
    """Replaces some regular files and removes others. After a failure, all are as they were."""
    with ExitStack() as cleanup:
        drafts = {}
        for target, chunks in contents.items():
            with _named(target):
                drafts[target], stream = cleanup.enter_context(_draft(target))
                stream.writelines(chunks)
                _settle(stream)
        old = {path: _beside(path) for path in (*contents, *remove) if path.exists()}
        with ExitStack() as undo:
            for path in dict.fromkeys([*contents, *old]):
                with _named(path):
                    if path in old:
                        path.rename(old[path])
                        undo.callback(old[path].rename, path)
                    if path in drafts:
                        drafts[path].replace(path)
                        undo.callback(path.unlink)
            undo.pop_all()
        for aside in old.values():
            aside.unlink()


def real_path(path: Name) -> Path:
    return Path(os.path.realpath(path))


def descriptor_of(path: Name) -> int | None:
    """The open descriptor that a path such as /dev/stdout or /dev/fd/3 stands for."""
    link = Path(path)
    for _ in range(MOST_LINKS):
        link = real_path(link.parent) / link.name
        if found := re.fullmatch(rf"/(?:dev|proc/{os.getpid()})/fd/(\d+)", str(link)):
            return int(found[1])
        if not link.is_symlink():
            return None
        link = link.parent / link.readlink()
    raise OSError(errno.ELOOP, os.strerror(errno.ELOOP), os.fspath(path))


def is_stream(path: Name) -> bool:
    return descriptor_of(path) is not None or (os.path.exists(path) and not os.path.isfile(path))


def _pour(spool: IO[bytes], path: Name) -> None:
    # Opening a descriptor's path anew would truncate a file that the shell appends to.
    descriptor = descriptor_of(path)
    spool.seek(0)
    with open(path if descriptor is None else os.dup(descriptor), "wb") as stream:
        shutil.copyfileobj(spool, stream)


@contextmanager
def _named(path: Name) -> Iterator[None]:
    """Makes an error name the user's file, not the draft."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise OSError(f"cannot write {os.fspath(path)!r}: {error.strerror or error}") from None


def _beside(target: Path) -> Path:
    return target.with_name(f".ukern-{os.urandom(6).hex()}")


@contextmanager
def _draft(target: Path) -> Iterator[tuple[Path, IO[bytes]]]:
    """A new file in the target's folder, with its owner and mode. It goes unless it is renamed."""
    draft, old = _beside(target), target.stat() if target.exists() else None
    if old and not os.access(target, os.W_OK):
        raise OSError(errno.EACCES, os.strerror(errno.EACCES))
    try:
        with draft.open("xb") as stream:
            if old:
                for owner in (-1, old.st_gid), (old.st_uid, -1):
                    with suppress(OSError):  # only root may give a file away
                        os.fchown(stream.fileno(), *owner)
                with suppress(PermissionError):  # FAT has no modes
                    os.fchmod(stream.fileno(), stat.S_IMODE(old.st_mode))
            yield draft, stream
    finally:
        draft.unlink(missing_ok=True)


def _settle(stream: IO[bytes]) -> None:
    """A full disk may show only now, and a crash must not find the name ahead of the data."""
    stream.flush()
    os.fsync(stream.fileno())
    stream.close()


def _overwrite(target: Path, draft: Path) -> None:
    """For a file mounted into a container, which cannot be renamed over. Room is claimed first."""
    with draft.open("rb") as source, target.open("r+b") as stream:
        before, after = target.stat().st_size, draft.stat().st_size
        try:
            if after > before:
                os.posix_fallocate(stream.fileno(), before, after - before)
        except OSError:
            stream.truncate(before)
            raise
        shutil.copyfileobj(source, stream)
        stream.truncate()
        _settle(stream)
