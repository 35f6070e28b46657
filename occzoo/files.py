"""Writing files so that nothing is lost: neither an input, nor a file of the user's, nor by a failure."""

import os
import secrets
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from occzoo.errors import InputError, listing

MAKER = "occzoo"  # as a file's metadata names us

# Whether an existing file is an earlier output of the kind about to be written.
type Recogniser = Callable[[Path], bool]

_recorders: ContextVar[tuple[set[Path], ...]] = ContextVar("recorders", default=())


class ForeignFiles(InputError):
    """Its one argument is the paths in the way. Python and the command line name the remedy differently."""

    def advising(self, option: str) -> str:
        paths = self.args[0]
        names = listing(path.name for path in paths)
        return (
            f"{paths[0].absolute().parent} already holds {names}, which occzoo did not write as such a file, or which "
            f"changed since. Write somewhere else, or pass {option} to replace {'them' if paths[1:] else 'it'}."
        )

    def __str__(self) -> str:
        return self.advising("overwrite=True")


@contextmanager
def recording_inputs() -> Iterator[set[Path]]:
    """Collect the files that readers open within the block."""
    found: set[Path] = set()
    token = _recorders.set((*_recorders.get(), found))
    try:
        yield found
    finally:
        _recorders.reset(token)


def note_input(path: Path) -> None:
    for found in _recorders.get():
        found.add(path.absolute())


def require_writable(
    outputs: Mapping[Path, Recogniser], overwrite: bool, inputs: Collection[Path] = ()
) -> None:
    """Refuse unless every output is new, is our own or may be overwritten, and none is an input."""
    foreign = []
    for given, is_ours in outputs.items():
        path = given.expanduser()
        if path.exists():
            if not path.is_file():
                raise InputError(f"{path} is a folder or a device. Name a file to write.")
            if any(source.exists() and path.samefile(source) for source in inputs):
                raise InputError(f"{path} is an input, and is never replaced. Write somewhere else.")
            if not overwrite and not is_ours(path):
                foreign.append(path)
        home = next(folder for folder in path.resolve().parents if folder.exists())
        if not home.is_dir() or not os.access(home, os.W_OK):
            fault = "is read-only" if home.is_dir() else "is a file, not a folder"
            raise InputError(f"Cannot write {path}: {home} {fault}. Write somewhere else.")
    if foreign:
        raise ForeignFiles([path for path in foreign if path.parent == foreign[0].parent])


@contextmanager
def replacing(path: str | Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` only if the block succeeds."""
    target = Path(path).expanduser().resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    # Made beside the target as any file is: one from a temporary folder keeps its owner-only permissions.
    scratch = target.with_name(f".occzoo-{secrets.token_hex(8)}{target.suffix}")
    try:
        yield scratch
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def write_file(
    path: str | Path,
    content: Callable[[], bytes | memoryview],
    is_ours: Recogniser,
    overwrite: bool = False,
    inputs: Collection[Path] = (),
) -> Path:
    """`content` is made in memory, since HDF5 does not survive a full disk."""
    require_writable({Path(path): is_ours}, overwrite, inputs)
    data = content()
    with replacing(path) as scratch:
        scratch.write_bytes(data)
    return Path(path)


def first_bytes(path: Path, count: int) -> bytes:
    with path.open("rb") as file:
        return file.read(count)
