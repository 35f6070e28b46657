"""Files and tables become a Survey."""

from occzoo.readers.planning import design
from occzoo.readers.reading import read_survey
from occzoo.readers.tables import read_table

__all__ = ["design", "read_survey", "read_table"]
