"""Opens files in folders that a sandbox can write, where a background process may swap in a link at any moment."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Literal

_FILE_FLAGS = {"rb": os.O_RDONLY, "wb": os.O_WRONLY | os.O_CREAT | os.O_TRUNC}


def open_file(real: Path, mode: Literal["rb", "wb"]) -> IO[bytes]:
    """Open a regular file by its resolved path, and fail if any part of it has become a link. Writing makes folders."""
    if os.name == "nt":  # it cannot open a folder
        real.parent.mkdir(parents=True, exist_ok=True)
        return real.open(mode)
    with _open_folder(real.parent, create=mode == "wb") as folder:
        descriptor = os.open(real.name, _FILE_FLAGS[mode] | os.O_NOFOLLOW | os.O_NONBLOCK, 0o666, dir_fd=folder)
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise OSError("This is not a regular file.")
    return open(descriptor, mode)


def list_folder(real: Path) -> list[str]:
    """The sorted names in a folder, given by its resolved path. A folder's name ends in a slash."""
    if os.name == "nt":
        return _names(real)
    with _open_folder(real) as folder:
        readable = os.open(".", os.O_RDONLY, dir_fd=folder)
    try:
        return _names(readable)
    finally:
        os.close(readable)


def _names(folder: Path | int) -> list[str]:
    with os.scandir(folder) as entries:
        return sorted(entry.name + "/" * entry.is_dir(follow_symlinks=False) for entry in entries)


@contextmanager
def _open_folder(real: Path, create: bool = False) -> Iterator[int]:
    flags = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY | os.O_NOFOLLOW
    folder = os.open(real.anchor, flags)
    try:
        for name in real.parts[1:]:
            if create:
                with suppress(OSError):  # if it is still missing, opening it says so
                    os.mkdir(name, dir_fd=folder)
            folder, parent = os.open(name, flags, dir_fd=folder), folder
            os.close(parent)
        yield folder
    finally:
        os.close(folder)
