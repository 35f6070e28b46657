"""eBird's observations and sampling files become a zero-filled Survey."""

from occzoo.readers.ebird.files import ebird_file_kind
from occzoo.readers.ebird.reading import read_ebird

__all__ = ["ebird_file_kind", "read_ebird"]
