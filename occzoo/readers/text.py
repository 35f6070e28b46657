"""Opening a text file, compressed or not, with one message for each way in which that fails."""

import bz2
import codecs
import csv
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from occzoo.errors import InputError, listing
from occzoo.files import note_input

MAX_FILE_BYTES = 250_000_000
_BLOCK = 1 << 20


def _only_member(path: Path) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        names = [n for n in archive.namelist() if not n.endswith("/") and not n.startswith("__MACOSX")]
        if len(names) != 1:
            raise InputError(
                f"{path.name} holds {listing(names)}, not one table. Unpack it, and name a file."
            )
        return archive.open(names[0])


_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open, ".zip": _only_member}
COMPRESSIONS = tuple(_OPENERS)


@dataclass(frozen=True)
class Text:
    path: Path
    encoding: str | None = None  # UTF-8, with or without a byte-order mark
    most_bytes: int | None = None  # unpacked; MAX_FILE_BYTES

    def __post_init__(self) -> None:
        try:
            "".encode(self.encoding or "utf-8")
        except (LookupError, TypeError):
            raise InputError(
                f'encoding= takes a name such as "cp1252" or "utf-16", not {self.encoding!r}.'
            ) from None

    @property
    def codec(self) -> str:
        return codecs.lookup(self.encoding or "utf-8").name.removesuffix("-sig")

    @contextmanager
    def binary(self) -> Iterator[IO[bytes]]:
        note_input(self.path)
        try:
            with _OPENERS.get(self.path.suffix.lower(), lambda path: path.open("rb"))(self.path) as file:
                yield file
        except UnicodeError:
            raise self.undecodable() from None
        except csv.Error as error:
            raise InputError(
                f"{self.path.name} is not a well-formed table ({error}). Check its quotes."
            ) from None
        except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, RuntimeError) as error:
            if isinstance(error, OSError) and error.strerror:
                raise InputError(f"Cannot read {self.path}: {error.strerror}.") from None
            raise InputError(
                f"{self.path.name} cannot be unpacked ({error}). Copy or save it again."
            ) from None

    @contextmanager
    def lines(self) -> Iterator[IO[str]]:
        with self.binary() as file:
            yield io.TextIOWrapper(file, "utf-8-sig" if self.codec == "utf-8" else self.codec, newline="")

    def blocks(self) -> Iterator[str]:
        """The whole text, a piece at a time."""
        most, size = self.most_bytes or MAX_FILE_BYTES, 0
        with self.lines() as lines:
            while block := lines.read(_BLOCK):
                if (size := size + len(block)) > most or self.path.stat().st_size > most:
                    raise InputError(
                        f"{self.path.name} is over the limit of {most / 1e6:,.0f} MB. Split it, or pass a DataFrame."
                    )
                if "\0" in block:
                    raise self.undecodable()
                yield block

    def read(self) -> str:
        return "".join(self.blocks()).replace("\r\n", "\n").replace("\r", "\n")

    def undecodable(self) -> InputError:
        with self.binary() as file:
            start = file.read(16 * _BLOCK).decode(self.codec, "replace").replace("\0", "\ufffd")
        where = f" (see line {start.count(chr(10), 0, at) + 1})" if (at := start.find("\ufffd")) >= 0 else ""
        return InputError(
            f"{self.path.name} is not {self.encoding or 'UTF-8'} text{where}. Name its encoding: Excel's "
            'plain CSV is encoding="cp1252" in western Europe and the Americas, and its Unicode text is '
            'encoding="utf-16". Or save it as "CSV UTF-8" or as xlsx.'
        )
