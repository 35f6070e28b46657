"""Writing measured figures into the docs, so that nobody copies them by hand."""

import re


def markdown_table(rows):
    rows = list(rows)
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(row.values() for row in rows)]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def replace_section(page, name, text):
    """Replace what stands between the markers <!-- name --> and <!-- end name -->."""
    start, end = f"<!-- {name} -->", f"<!-- end {name} -->"
    pattern = re.compile(f"{re.escape(start)}.*?{re.escape(end)}", re.DOTALL)
    content, found = pattern.subn(lambda _: f"{start}\n{text}\n{end}", page.read_text())
    if not found:
        raise LookupError(f"{page} has no section {start}")
    page.write_text(content)
