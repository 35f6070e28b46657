"""An R file becomes rdata's tree of objects. Whatever the file claims to hold is paid for before it is read."""

import bz2
import gzip
import io
import lzma
import re
import struct
import warnings
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
from rdata.parser import RObject, RObjectType
from rdata.parser._ascii import ParserASCII
from rdata.parser._binary import ParserBinary
from rdata.parser._parser import Parser, parse_r_object_info
from rdata.parser._xdr import ParserXDR

from occzoo.errors import InputError
from occzoo.files import note_input

MAX_BYTES = 250_000_000
# What each costs in memory, roughly, by the time that it is pandas'.
NUMBER_BYTES, STRING_BYTES, OBJECT_BYTES = 8, 64, 2000

_UNPACKERS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZ": bz2.open,
    b"\xfd7": lzma.open,
    b"\x28\xb5": lambda file: pa.CompressedInputStream(file, "zstd"),
}
_LOCALE = re.compile(r"(cp|iso|latin|euc|gb|big5|koi|shift|windows)[\w-]*", re.IGNORECASE)
_PAIR, _STRING, _RAW, _UTF8, _LATIN1 = 2, 9, 24, 1 << 15, 1 << 14
_HAS_ATTRIBUTES, _HAS_TAG = 1 << 9, 1 << 10
# Environments that fitted models point to and rdata lacks, as others that are written the same way.
_STAND_INS = {248: 249, 250: 253, 252: 253}
_ALONE = "In R, save the object that you need on its own, with saveRDS(object, file)."
_DAMAGE = (
    *(OSError, EOFError, zlib.error, lzma.LZMAError, struct.error, pa.ArrowException),
    *(ArithmeticError, AssertionError, AttributeError, LookupError, NameError, TypeError, ValueError),
)


@dataclass
class Allowance:
    name: str
    left: int

    def spend(self, count: int, each: int = 1) -> None:
        self.left -= count * each
        # R writes a length of -1 before one that needs more than 31 bits.
        if self.left < 0 or count < 0:
            raise InputError(
                f"{self.name} holds more than the limit of {MAX_BYTES / 1e6:,.0f} MB in memory, or is damaged "
                f"and claims to. {_ALONE}"
            )


class _Careful(Parser):
    """Strings come back as plain text, since rdata's object for each is slow to make and takes ten times the room."""

    file: Any
    allowance: Allowance
    encoding: str | None
    native = "utf-8"
    weight = 1
    ahead: int | None = None

    def parse_int(self) -> int:
        value, self.ahead = self._next_int() if self.ahead is None else self.ahead, None
        return value

    def _next_int(self) -> int:
        return super().parse_int()

    def _peek(self) -> int:
        self.ahead = self.parse_int()
        return self.ahead

    def _parse_array(self, dtype: Any) -> Any:
        self.allowance.spend(length := self.parse_int(), NUMBER_BYTES * self.weight)
        if len(values := self._parse_array_values(dtype, length)) < length:
            raise EOFError("it ends in the middle of a vector")
        return values

    def _parse_vector_value(self, *arguments: Any) -> Any:
        self.allowance.spend(self._peek(), STRING_BYTES * self.weight)
        return super()._parse_vector_value(*arguments)

    def _parse_bytecode(self, references: Any, repeated: Any = None) -> Any:
        if repeated is None:
            self.allowance.spend(self._peek(), NUMBER_BYTES)
        return super()._parse_bytecode(references, repeated)

    def _bytes(self, length: int) -> bytes:
        self.allowance.spend(length, 2)
        if len(found := self.parse_string(length)) < length:
            raise EOFError("it ends in the middle of a string")
        return found

    def _string(self) -> str | None:
        flags, length = self.parse_int(), self.parse_int()
        if length == -1:
            return None
        # R takes its own mark of Latin-1 to mean Windows' superset of it.
        codec = "utf-8" if flags & _UTF8 else "cp1252" if flags & _LATIN1 else self.encoding or self.native
        return self._bytes(length).decode(codec)

    def parse_R_object(
        self, reference_list: Any = None, bytecode_rep_list: Any = None, info_int: Any = None
    ) -> Any:
        if info_int is None:
            flags = self._peek()
            if flags & 0xFF == _STRING:
                return self._string()
            self.ahead = _STAND_INS.get(flags, flags)
            if flags & 0xFF == _RAW:
                self.parse_int()
                self._bytes(self.parse_int())
                if flags & _HAS_ATTRIBUTES:
                    self.parse_R_object(reference_list)
                return RObject(parse_r_object_info(_RAW), None, None)
        self.allowance.spend(OBJECT_BYTES)
        return super().parse_R_object(reference_list, bytecode_rep_list, info_int)

    def contents(self, is_workspace: bool) -> RObject | dict[str, RObject]:
        if self.parse_versions().format > 2:
            locale = self._bytes(self.parse_int()).decode("ascii")
            self.native = locale if _LOCALE.fullmatch(locale) else "utf-8"
        references: list[RObject] = []
        if not is_workspace:
            return self.parse_R_object(references)
        # rdata would go one call deeper for each object.
        objects = {}
        while self.parse_int() == _PAIR | _HAS_TAG:
            name = symbol(self.parse_R_object(references))
            objects[name] = self.parse_R_object(references)
        return objects


class _Xdr(_Careful, ParserXDR):
    def _next_int(self) -> int:
        return int(struct.unpack(">i", self.file.read(4))[0])


class _Native(_Careful, ParserBinary):
    weight = 4  # these two are slower, and a refusal must be quick


class _Ascii(_Careful, ParserASCII):
    weight = 16

    def _readline(self) -> str:
        self.allowance.spend(len(line := self.file.readline(1 << 20)))
        return str(line[:-1])


def symbol(node: RObject) -> str:
    found = node.referenced_object or node
    if found.info.type is not RObjectType.SYM or not isinstance(found.value, str):
        raise ValueError("a name is not a symbol")
    return found.value


def parse(path: Path, allowance: Allowance, encoding: str | None) -> RObject | dict[str, RObject]:
    """The one object of an .rds file, or a workspace's by name. The file's contents tell which, not its ending."""
    note_input(path)
    with refusing_damage(path.name), path.open("rb") as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="rdata")
        unpack = _UNPACKERS.get(file.peek(2)[:2])
        stream = io.BufferedReader(unpack(file)) if unpack else file
        line = stream.readline(8).strip()
        if is_workspace := bool(re.fullmatch(b"RD[XAB][23]", line)):
            line = stream.readline(8).strip()
        kinds: dict[bytes, type[_Xdr | _Ascii | _Native]] = {b"X": _Xdr, b"A": _Ascii, b"B": _Native}
        if line not in kinds:
            raise InputError(f"{path.name} is not a file that R's save() or saveRDS() wrote. {_ALONE}")
        parser = kinds[line](memoryview(stream.peek(4)[:4]), expand_altrep=False, altrep_constructor_dict={})
        parser.file = io.TextIOWrapper(stream, "ascii") if line == b"A" else stream
        parser.allowance, parser.encoding = allowance, encoding
        contents = parser.contents(is_workspace)
        if parser.file.read(1):  # reaching the end also checks the compression's checksum
            raise ValueError("it goes on after its last object")
        return contents


@contextmanager
def refusing_damage(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except RecursionError:
        raise InputError(f"{name} holds lists nested hundreds deep. {_ALONE}") from None
    except UnicodeDecodeError as error:
        raise InputError(
            f"{name} holds text that is not {error.encoding}, or is damaged. Name the encoding of the computer "
            'that wrote it: encoding="cp1252" is that of Windows in western Europe and the Americas.'
        ) from None
    except (*_DAMAGE, NotImplementedError) as error:
        if isinstance(error, OSError) and error.strerror and error.filename:
            raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from None
        raise InputError(
            f"{name} is damaged, cut short or holds what only R can open ({str(error)[:80] or 'bad structure'}). "
            f"{_ALONE}"
        ) from None
