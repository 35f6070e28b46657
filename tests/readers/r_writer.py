"""R's serialisation, written by hand so that tests can give any object any attributes, and tell lies."""

import gzip
import struct

import numpy as np

NULL = struct.pack(">i", 254)


def ints(*values):
    return struct.pack(f">{len(values)}i", *values)


def string(text, encoding="utf-8", marked=True):
    if text is None:
        return ints(9, -1)
    return ints(9 | marked << 15, len(text.encode(encoding))) + text.encode(encoding)


def pairs(items):
    return b"".join(ints(0x402, 1) + string(name) + value for name, value in items.items()) + NULL


def node(kind, body, attributes):
    """An attribute's name has _ for R's dot, and class_ is class."""
    given = {
        key.strip("_").replace("_", "."): value for key, value in attributes.items() if value is not None
    }
    given = {key: value if isinstance(value, bytes) else vector(value) for key, value in given.items()}
    return ints(kind | bool(given) << 9 | ("class" in given) << 8) + body + (pairs(given) if given else b"")


def vector(values, **attributes):
    values = [values] if isinstance(values, str) else list(values)
    present = [value for value in values if value is not None]
    if all(isinstance(value, str) for value in present):
        return node(16, ints(len(values)) + b"".join(map(string, values)), attributes)
    if all(isinstance(value, int) for value in present):
        body = ints(len(values), *(-(2**31) if value is None else value for value in values))
        return node(10 if isinstance(present[0], bool) else 13, body, attributes)
    return node(14, ints(len(values)) + np.array(values, float).astype(">f8").tobytes(), attributes)


def factor(values, levels):
    return vector([value and levels.index(value) + 1 for value in values], levels=levels, class_="factor")


def items(parts, **attributes):
    """A list: named if it is a dict."""
    named = {"names": list(parts)} if isinstance(parts, dict) else {}
    parts = [p if isinstance(p, bytes) else vector(p) for p in (parts.values() if named else parts)]
    return node(19, ints(len(parts)) + b"".join(parts), named | attributes)


def frame(n_rows, row_names=None, **columns):
    return items(columns, row_names=row_names or [None, -n_rows], class_="data.frame")


def array(values, *labels):
    values = np.asarray(values)
    dimnames = items([NULL if each is None else vector(each) for each in labels]) if labels else None
    return vector(values.ravel(order="F").tolist(), dim=values.shape, dimnames=dimnames)


def s4(kind, **slots):
    return node(25, b"", slots | {"class_": kind})


def rds(path, body, pack=gzip.compress, start=b""):
    path.write_bytes(pack(start + b"X\n" + ints(2, 0x40300, 0x20300) + body))
    return path


def workspace(path, **objects):
    return rds(path, pairs(objects), start=b"RDX2\n")
