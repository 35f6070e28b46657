"""Finding the tables of an export. Nothing outside its folder or zip is read, and nothing is fetched."""

import json
import os
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from occzoo.errors import InputError, listing
from occzoo.files import note_input
from occzoo.readers.text import COMPRESSIONS

MAX_UNPACKED_BYTES = 4_000_000_000
# Real tables shrink 5 to 30 times. Small ones may shrink as they like.
MAX_PACKING_RATIO, SMALL_BYTES = 200, 50_000_000
MAX_DESCRIPTOR_BYTES = 20_000_000
DESCRIPTOR = "datapackage.json"
_WITHOUT = (
    "To do without the descriptor, pass the file of observations first and the deployments as cameras=."
)
_TABLE = re.compile(r"(deployments|observations|images|sequences)(?:_[0-9_]+)?\.[ct]sv", re.IGNORECASE)


def is_camera_export(path: str | os.PathLike[str]) -> bool:
    """Whether this is a folder, a zip of several files or a datapackage.json, as opposed to a single table."""
    path = Path(path).expanduser()
    if path.is_dir() or path.suffix.lower() != ".zip":
        return path.is_dir() or path.name.lower() == DESCRIPTOR
    try:
        with zipfile.ZipFile(path) as archive:
            return len(_Zip(archive, path).names()) != 1
    except (OSError, ValueError, NotImplementedError, zipfile.BadZipFile):
        return True  # `open_export` says what is wrong with it


class _Folder:
    def __init__(self, root: Path) -> None:
        self.root = root.resolve()

    def names(self) -> list[str]:
        # Folders of photos may be vast, so subfolders are searched only if the top has no tables.
        top = [path.name for path in self.root.iterdir()]
        if _homes(top):
            return top
        return [path.relative_to(self.root).as_posix() for path in self.root.glob("*/*")]

    def fetch(self, names: list[str]) -> list[Path]:
        for name in names:
            target = (self.root / name).resolve()
            if not target.is_relative_to(self.root):
                raise InputError(f"{name} is a link that leads out of the export. Put the file itself there.")
            if not target.is_file():
                raise InputError(f"The export has no file {name!r}. {_WITHOUT}")
        return [self.root / name for name in names]


class _Zip:
    def __init__(self, archive: zipfile.ZipFile, scratch: Path) -> None:
        self.archive, self.scratch = archive, scratch
        self.members = {info.filename.replace("\\", "/"): info for info in archive.infolist()}

    def names(self) -> list[str]:
        return [name for name in self.members if not name.startswith("__MACOSX/") and name[-1:] != "/"]

    def fetch(self, names: list[str]) -> list[Path]:
        if absent := [name for name in names if name not in self.members]:
            raise InputError(f"The export has no file {listing(absent)}. {_WITHOUT}")
        members = [self.members[name] for name in names]
        _refuse_unsafe(members)
        paths = []
        for name, member in zip(names, members, strict=True):
            paths.append(Path(tempfile.mkdtemp(dir=self.scratch)) / PurePosixPath(name).name)
            with self.archive.open(member) as packed, paths[-1].open("wb") as unpacked:
                shutil.copyfileobj(packed, unpacked)
        return paths


def _refuse_unsafe(members: list[zipfile.ZipInfo]) -> None:
    """Stated sizes can be trusted: zipfile never inflates a member beyond its own."""
    size = sum(member.file_size for member in members)
    remedy = "If you trust it, unpack it and pass the folder."
    if size > MAX_UNPACKED_BYTES:
        raise InputError(
            f"The zip's tables unpack to {size / 1e9:.1f} GB, over the limit of "
            f"{MAX_UNPACKED_BYTES / 1e9:g} GB. {remedy}"
        )
    if size > max(SMALL_BYTES, MAX_PACKING_RATIO * sum(member.compress_size for member in members)):
        raise InputError(
            f"The zip's tables unpack to {size / 1e6:,.0f} MB, over the limit of {MAX_PACKING_RATIO} times "
            f"their packed size. {remedy}"
        )
    for member in members:
        if member.flag_bits & 1 or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InputError(f"{member.filename} is encrypted, or packed in an unusual way. {remedy}")


@contextmanager
def open_export(path: Path) -> Iterator[tuple[list[Path], Path]]:
    """The files of records and the file of deployments, which last as long as the context."""
    note_input(path)
    with tempfile.TemporaryDirectory() as scratch:
        try:
            if path.suffix.lower() == ".zip" and not path.is_dir():
                with zipfile.ZipFile(path) as archive:
                    cameras, *records = _tables(_Zip(archive, Path(scratch)), path.name)
            else:
                folder = path if path.is_dir() else path.parent
                path.stat()
                cameras, *records = _tables(_Folder(folder), path.name)
        except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, UnicodeDecodeError) as error:
            raise InputError(f"{path.name} is not a whole zip file ({error}). Download it again.") from None
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from None
        yield records, cameras


def _unpacked(name: PurePosixPath) -> PurePosixPath:
    return name.with_suffix("") if name.suffix.lower() in COMPRESSIONS else name


def _kind(name: PurePosixPath) -> str:
    match = _TABLE.fullmatch(_unpacked(name).name)
    return match[1].lower() if match else DESCRIPTOR if name.name.lower() == DESCRIPTOR else ""


def _homes(names: list[str]) -> set[PurePosixPath]:
    return {name.parent for name in map(PurePosixPath, names) if _kind(name) in ("deployments", DESCRIPTOR)}


def _tables(store: _Folder | _Zip, title: str) -> list[Path]:
    names = sorted(store.names())
    homes = _homes(names)
    if len(homes) > 1:
        remedy = "Unpack it, and pass" if isinstance(store, _Zip) else "Pass"
        raise InputError(f"{title} holds several exports: {listing(sorted(homes))}. {remedy} one of them.")
    # A table that lies beside its compressed copy is read once.
    copies = {_unpacked(PurePosixPath(name)): name for name in reversed(names)}
    found: dict[str, list[str]] = {}
    for name in sorted(copies.values()):
        if PurePosixPath(name).parent in homes:
            found.setdefault(_kind(PurePosixPath(name)), []).append(name)
    if DESCRIPTOR in found:
        found |= _resources(store.fetch(found[DESCRIPTOR][:1])[0], homes.pop())
    cameras = found.get("deployments", [])
    records = found.get("observations") or [*found.get("sequences", []), *found.get("images", [])]
    if len(cameras) != 1 or not records:
        raise InputError(
            f"{title} must hold one deployments.csv, with observations.csv, images.csv or sequences.csv, but "
            f"has {listing(names)}. For other tables, pass the records first and the deployments as cameras=."
        )
    return store.fetch([*cameras, *records])


def _resources(descriptor: Path, home: PurePosixPath) -> dict[str, list[str]]:
    """The files that a Camtrap DP descriptor gives for the two tables that matter."""
    note_input(descriptor)
    if descriptor.stat().st_size > MAX_DESCRIPTOR_BYTES:
        raise InputError(f"{DESCRIPTOR} is over the limit of {MAX_DESCRIPTOR_BYTES // 10**6} MB. {_WITHOUT}")
    try:
        resources = json.loads(descriptor.read_text("utf-8-sig", "replace"))["resources"]
        paths = {r["name"]: r.get("path") for r in resources if r["name"] in ("deployments", "observations")}
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError(
            f"{DESCRIPTOR} is not JSON with a list of named resources ({error}). {_WITHOUT}"
        ) from None
    files = {kind: path if isinstance(path, list) else [path] for kind, path in paths.items()}
    for kind, names in files.items():
        for name in names:
            if not isinstance(name, str) or re.search(r"[:\\\x00]|^[/~]|(^|/)\.\.(/|$)", name):
                raise InputError(
                    f"{DESCRIPTOR} puts the {kind} at {name!r:.100}, which is not a file inside the package. "
                    "Nothing else is read or fetched: put the file in the package and give its relative path."
                )
    return {kind: list(dict.fromkeys(str(home / name) for name in names)) for kind, names in files.items()}
