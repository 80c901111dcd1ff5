"""Writes the commands' files: each is replaced whole or not at all, and never if it is an input.

A command calls `refuse_inputs` before its work, and `write` or `replacing` after it.
"""

import errno
import os
import re
import shutil
import stat
import tempfile
from argparse import ArgumentTypeError
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

Name = str | os.PathLike[str]

MOST_LINKS = 40  # as Linux follows


def output_file(text: str) -> Path:
    """An argument's type. Checked at once, so that a long run is not lost to a typo."""
    path = Path(text).expanduser()
    if _descriptor(path) is not None and path.exists():
        return path
    folder = _real(path).parent
    if path.is_dir() or not folder.is_dir():
        raise ArgumentTypeError(f"{text!r} must be a file in a folder that exists")
    if path.exists() and not os.access(path, os.W_OK):
        raise ArgumentTypeError(f"{text!r} cannot be written")
    if not _is_stream(path) and not os.access(folder, os.W_OK):
        raise ArgumentTypeError(f"{text!r} cannot be written, since its folder cannot")
    return path


def same(a: Name | int, b: Name | int) -> bool:
    """Whether two paths or descriptors are one file, through any links, or would become one."""
    try:
        return os.path.samestat(os.stat(a), os.stat(b))
    except (OSError, ValueError):
        if isinstance(a, int) or isinstance(b, int) or "\0" in f"{a}{b}":
            return False
        return _real(a) == _real(b)


def model_files(model: Name | None) -> Iterator[Path]:
    """An ONNX file and the files of its external data; nothing for None."""
    if model is None:
        return
    path = Path(model)
    yield path
    if not path.is_file():
        return
    try:
        import onnx
        from google.protobuf.message import DecodeError
    except ImportError:
        return  # here and below, loading the model will say what is wrong
    try:
        parsed = onnx.load_model(path, "protobuf", load_external_data=False)
    except (DecodeError, OSError):
        return
    for location in set(_locations(parsed)):
        yield from {path.parent / location, _real(path).parent / location}


def _locations(message: Any) -> Iterator[str]:
    """Tensors may lie in attributes, subgraphs and functions too, so every message is searched."""
    if message.DESCRIPTOR.name == "TensorProto":
        yield from (os.fsdecode(e.value) for e in message.external_data if e.key == "location")
        return
    for field, value in message.ListFields():
        if field.message_type:
            for part in [value] if hasattr(value, "ListFields") else value:
                yield from _locations(part)


def refuse_inputs(outputs: Iterable[Name | None], inputs: Iterable[Name]) -> None:
    """Raises ValueError if an output is an input or another output. None stands for no output."""
    given = [os.fspath(output) for output in outputs if output is not None]
    for index, output in enumerate(given):
        for other in given[:index]:
            if same(output, other) and not same(output, os.devnull):
                raise ValueError(f"the outputs {other!r} and {output!r} must be different files")
    if present := [output for output in given if os.path.isfile(output)]:
        for source in (os.fspath(name) for name in inputs):
            for output in present:
                if same(output, source):
                    raise ValueError(f"the output {output!r} would overwrite an input, {source!r}")


def write(path: Name, text: str) -> None:
    with replacing(path) as stream:
        stream.write(text.encode())


@contextmanager
def replacing(path: Name) -> Iterator[IO[bytes]]:
    """A seekable stream, whose bytes reach `path` only if the block ends well.

    A link is followed and permissions stay. A pipe, a device or /dev/stdout is written into.
    """
    with _named(path):
        if _is_stream(path):
            with tempfile.TemporaryFile() as spool:
                yield spool
                _pour(spool, path)
            return
        target = _real(path)
        with _draft(target) as (draft, stream):
            yield stream
            _settle(stream)
            try:
                draft.replace(target)
            except OSError as error:
                if error.errno != errno.EBUSY:
                    raise
                _overwrite(target, draft)


def write_together(texts: Mapping[Path, str], remove: Iterable[Path] = ()) -> None:
    """Replaces some regular files and removes others. After a failure, all are as they were."""
    with ExitStack() as cleanup:
        drafts = {}
        for target, text in texts.items():
            with _named(target):
                drafts[target], stream = cleanup.enter_context(_draft(target))
                stream.write(text.encode())
                _settle(stream)
        old = {path: _beside(path) for path in (*texts, *remove) if path.exists()}
        with ExitStack() as undo:
            for path in dict.fromkeys([*texts, *old]):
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


def _real(path: Name) -> Path:
    return Path(os.path.realpath(path))


def _descriptor(path: Name) -> int | None:
    """The open descriptor that a path such as /dev/stdout or /dev/fd/3 stands for."""
    link = Path(path)
    for _ in range(MOST_LINKS):
        link = _real(link.parent) / link.name
        if found := re.fullmatch(rf"/(?:dev|proc/{os.getpid()})/fd/(\d+)", str(link)):
            return int(found[1])
        if not link.is_symlink():
            return None
        link = link.parent / link.readlink()
    raise OSError(errno.ELOOP, os.strerror(errno.ELOOP), os.fspath(path))


def _is_stream(path: Name) -> bool:
    return _descriptor(path) is not None or (os.path.exists(path) and not os.path.isfile(path))


def _pour(spool: IO[bytes], path: Name) -> None:
    # Opening a descriptor's path anew would truncate a file that the shell appends to.
    descriptor = _descriptor(path)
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
