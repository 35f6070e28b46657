"""A table of text as HTML, Markdown, LaTeX, a workbook or a Word document. In each, text stays text."""

import hashlib
import io
import re
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from tabulate import tabulate

from occzoo.errors import InputError, listing
from occzoo.files import MAKER, write_file
from occzoo.spreadsheets import as_workbook, was_saved_by_us

_LATEX = {sign: f"\\{sign}" for sign in "&%$#_{}"} | {sign: f"{{{sign}}}" for sign in "[]*"}
_LATEX |= {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "|": r"\textbar{}",
}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "\N{MULTIPLICATION SIGN}": r"\texttimes{}"}
_LATEX |= {"²": r"\textsuperscript{2}", "³": r"\textsuperscript{3}", '"': r"\textquotedbl{}"}
_COMMENTS = {".html": "<!-- {} -->", ".md": "<!-- {} -->", ".tex": "% {}"}


def as_latex(text: str) -> str:
    return text.translate(str.maketrans(_LATEX))


def _signed(content: str, ending: str) -> str:
    """With a last line by which we know the file as ours, and unchanged."""
    digest = hashlib.sha256(content.encode()).hexdigest()[:16]
    return f"{content}\n\n{_COMMENTS[ending].format(f'{MAKER} {digest}')}\n"


def _is_ours(path: Path) -> bool:
    if (ending := path.suffix.lower()) not in _COMMENTS:
        return was_saved_by_us(path)
    text = path.read_bytes().decode(errors="replace")
    return text == _signed(text.rpartition("\n\n")[0], ending)


@dataclass(frozen=True, repr=False, eq=False)
class Table:
    frame: pd.DataFrame  # of text

    def _cells(self) -> list[list[str]]:
        """The headings, then the rows, each cell on one line."""
        rows = [list(self.frame.columns), *self.frame.to_numpy().tolist()]
        return [[re.sub(r"[\x00-\x1f\x7f-\x9f]+", " ", cell) for cell in row] for row in rows]

    def _laid_out(self, form: str, cells: list[list[str]] | None = None) -> str:
        return str(tabulate(cells or self._cells(), "firstrow", form, disable_numparse=True))

    def to_html(self) -> str:
        return self._laid_out("html")

    def to_markdown(self) -> str:
        return self._laid_out(
            "pipe",
            [[re.sub(r"[\\`*_\[\]<>|&$~!@^]", r"\\\g<0>", cell) for cell in row] for row in self._cells()],
        )

    def to_latex(self) -> str:
        """A tabular, with no need of a package."""
        return self._laid_out("latex_raw", [list(map(as_latex, row)) for row in self._cells()])

    def _as_word(self) -> bytes:
        from docx import Document

        document, cells, content = Document(), self._cells(), io.BytesIO()
        document.core_properties.author = document.core_properties.last_modified_by = MAKER
        document.core_properties.comments = ""
        grid = document.add_table(0, len(cells[0]), "Table Grid")
        for number, row in enumerate(cells):
            for cell, text in zip(grid.add_row().cells, row, strict=True):
                cell.paragraphs[0].add_run(text).bold = not number
        document.save(content)
        return content.getvalue()

    def save(self, path: str | Path, overwrite: bool = False) -> Path:
        """As the name ends: .html, .md, .tex, .xlsx or .docx. To replace any but such a table takes `overwrite`."""
        ending = Path(path).suffix.lower()
        makers = {
            ".html": lambda: _signed(
                f'<!doctype html>\n<meta charset="utf-8">\n{self.to_html()}', ending
            ).encode(),
            ".md": lambda: _signed(self.to_markdown(), ending).encode(),
            ".tex": lambda: _signed(self.to_latex(), ending).encode(),
            ".xlsx": lambda: as_workbook(pd.DataFrame(self._cells()[1:], columns=self._cells()[0])),
            ".docx": self._as_word,
        }
        if ending not in makers:
            raise InputError(f"A table is saved as {listing(makers)}. End the name in one of those.")
        return write_file(path, makers[ending], _is_ours, overwrite)

    def __repr__(self) -> str:
        return self._laid_out("simple")

    def _repr_html_(self) -> str:
        return f'<div class="tex2jax_ignore mathjax_ignore">{self.to_html()}</div>'
