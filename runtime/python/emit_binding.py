"""Writes the C source of the cffi module from the headers: emit_binding.py OUTPUT HEADER..."""

import re
import sys
from pathlib import Path

import cffi


def declarations(header: Path) -> str:
    """A header without what cffi cannot parse: directives and the inline functions."""
    text = re.sub(r"#ifndef UK_CDEF.*?#endif", "", header.read_text(), flags=re.DOTALL)
    return re.sub(r"^#.*$", "", text, flags=re.MULTILINE)


def main(output: str, *paths: str) -> None:
    headers = [Path(path) for path in paths]
    ffi = cffi.FFI()
    ffi.cdef("\n".join(map(declarations, headers)))
    ffi.set_source("ukern._native", "".join(f'#include "{header.name}"\n' for header in headers))
    ffi.emit_c_code(output)


if __name__ == "__main__":
    main(*sys.argv[1:])
