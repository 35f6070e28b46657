"""Reading one species from eBird's files, beside a bare pyarrow scan of the same columns."""

import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from benchmarks.measuring import run
from benchmarks.pages import markdown_table

SIZES = (1_000_000, 10_000_000)
REPEATS, CHUNK, TAXA = 3, 250_000, 400
SPECIES = "Genus species7"
# For each row of the larger file: the observations and the checklists.
DOWNLOADS = {"All species": (1, 1 / 12), "One species": (1 / 20, 1)}

PLACE = (
    "COUNTRY,COUNTRY CODE,STATE,STATE CODE,COUNTY,COUNTY CODE,IBA CODE,BCR CODE,USFWS CODE,ATLAS BLOCK,LOCALITY,"
    "LOCALITY ID,LOCALITY TYPE,LATITUDE,LONGITUDE,OBSERVATION DATE,TIME OBSERVATIONS STARTED,OBSERVER ID,"
    "OBSERVER ORCID ID,SAMPLING EVENT IDENTIFIER,OBSERVATION TYPE,PROTOCOL NAME,PROTOCOL CODE,PROJECT NAMES,"
    "PROJECT IDENTIFIERS,DURATION MINUTES,EFFORT DISTANCE KM,EFFORT AREA HA,NUMBER OBSERVERS,ALL SPECIES REPORTED,"
    "GROUP IDENTIFIER"
)
HEADINGS = {
    "checklists": f"LAST EDITED DATE,{PLACE},CHECKLIST COMMENTS,".split(","),
    "observations": (
        "GLOBAL UNIQUE IDENTIFIER,LAST EDITED DATE,TAXONOMIC ORDER,CATEGORY,TAXON CONCEPT ID,COMMON NAME,"
        "SCIENTIFIC NAME,SUBSPECIES COMMON NAME,SUBSPECIES SCIENTIFIC NAME,EXOTIC CODE,OBSERVATION COUNT,"
        f"BREEDING CODE,BREEDING CATEGORY,BEHAVIOR CODE,AGE/SEX,{PLACE},HAS MEDIA,APPROVED,REVIEWED,REASON,"
        "CHECKLIST COMMENTS,SPECIES COMMENTS,"
    ).split(","),
}
FIXED = {
    "GLOBAL UNIQUE IDENTIFIER": "URN:CornellLabOfOrnithology:EBIRD:OBS1234567890",
    "LAST EDITED DATE": "2024-08-09 05:56:15.294343",
    "CATEGORY": "species",
    "COMMON NAME": "Common Bird",
    "COUNTRY": "United States",
    "STATE CODE": "US-NY",
    "LOCALITY": "A park by a lake",
    "APPROVED": "1",
}


def _text(values, prefix="", blank=None):
    text = pa.array(values, mask=blank).cast(pa.string())
    return pc.binary_replace_slice(text, 0, 0, prefix).fill_null("")


def _checklists(rng, count):
    """A few localities have most of the checklists, as hotspots do."""
    places = count // 10
    place = (places * rng.random(count) ** 3).astype("int64")
    protocol = rng.choice(3, count, p=[0.55, 0.3, 0.15]).astype("int8")
    ids = rng.permutation(count) * 7 + 10**8

    def columns(at):
        size, kind = len(at), protocol[at]
        return {
            "SAMPLING EVENT IDENTIFIER": _text(ids[at], "S"),
            "GROUP IDENTIFIER": _text(at // 2 + 10**6, "G", blank=at // 2 % 6 > 0),
            "LOCALITY ID": _text(place[at] + 10**6, "L"),
            "LATITUDE": _text((41 + place[at] * 0.6180339887 % 1 * 4).round(7)),
            "LONGITUDE": _text((-79 + place[at] * 0.4142135624 % 1 * 6).round(7)),
            "OBSERVATION DATE": _text(np.datetime64("2024-01-01") + at * 7919 % 366),
            "TIME OBSERVATIONS STARTED": _text(
                pa.array((at % 840 * 60 + 18_000).astype("int32"), pa.time32("s"))
            ),
            "OBSERVER ID": _text(at % (places // 2) + 10**5, "obsr"),
            "PROTOCOL NAME": pa.array(["Traveling", "Stationary", "Incidental"]).take(kind),
            "DURATION MINUTES": _text(rng.geometric(1 / 70, size), blank=kind == 2),
            "EFFORT DISTANCE KM": _text(rng.exponential(2.5, size).round(3), blank=kind > 0),
            "NUMBER OBSERVERS": _text(rng.geometric(0.6, size)),
            "ALL SPECIES REPORTED": _text(((kind < 2) & (at % 11 > 0)).astype("int8")),
        }

    return columns


def write(folder, download, rows):
    rng = np.random.default_rng(1)
    sizes = dict(
        zip(("observations", "checklists"), (int(rows * n) for n in DOWNLOADS[download]), strict=True)
    )
    of_checklists = _checklists(rng, sizes["checklists"])
    for kind, size in sizes.items():
        with (folder / f"{kind}.txt").open("wb") as file:
            file.write("\t".join(HEADINGS[kind]).encode() + b"\n")
            for start in range(0, size, CHUNK):
                at = np.arange(start, min(start + CHUNK, size))
                if kind == "checklists":
                    columns = of_checklists(at)
                else:
                    taxon = rng.geometric(1 / 40, len(at)) % TAXA if download == "All species" else at * 0 + 7
                    columns = of_checklists(rng.integers(0, sizes["checklists"], len(at))) | {
                        "SCIENTIFIC NAME": _text(taxon, "Genus species"),
                        "OBSERVATION COUNT": pc.if_else(at % 20 > 0, _text(rng.geometric(0.2, len(at))), "X"),
                    }
                cells = [columns.get(name, FIXED.get(name, "")) for name in HEADINGS[kind]]
                lines = pc.binary_join_element_wise(*cells[:-1], "\n", "\t")
                file.write(lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()])


def _scan(folder):
    used = {
        "observations": ["SAMPLING EVENT IDENTIFIER", "SCIENTIFIC NAME", "CATEGORY", "OBSERVATION COUNT"],
        "checklists": list(_checklists(np.random.default_rng(1), 100)(np.arange(1))),
    }
    for kind, names in used.items():
        options = (
            csv.ReadOptions(use_threads=False),
            csv.ParseOptions(delimiter="\t", quote_char=False),
            csv.ConvertOptions(include_columns=names, column_types=dict.fromkeys(names, pa.string())),
        )
        for _ in csv.open_csv(folder / f"{kind}.txt", *options):
            pass


def _cpu(reader, folder):
    import pyproj  # noqa: F401 (the reader imports it late)

    from occzoo.readers.ebird import read_ebird

    start = time.process_time()
    if reader == "occzoo":
        read_ebird(folder / "observations.txt", folder / "checklists.txt", SPECIES, progressbar=False)
    else:
        _scan(folder)
    return time.process_time() - start


def _measure(reader, folder):
    runs = [run([sys.executable, "-m", "benchmarks.ebird", reader, folder]) for _ in range(REPEATS)]
    return min(json.loads(output) for _, output in runs), max(usage.peak_mb for usage, _ in runs)


def ebird_rows():
    """eBird: one species, zero-filled, with at most ten visits a locality"""
    rows = []
    for download in DOWNLOADS:
        for count in SIZES:
            with tempfile.TemporaryDirectory() as name:
                folder = Path(name)
                write(folder, download, count)
                (ours, peak), (theirs, _) = (_measure(reader, folder) for reader in ("occzoo", "pyarrow"))
                size = sum(path.stat().st_size for path in folder.iterdir())
            if count == SIZES[0]:
                smallest = ours
            rows.append(
                {
                    "Download": download,
                    "Rows": f"{count:,}",
                    "Files MB": f"{size / 1e6:,.0f}",
                    "read_ebird CPU s": f"{ours:.2f}",
                    "Bare scan CPU s": f"{theirs:.2f}",
                    "Times the scan": f"{ours / theirs:.1f}",
                    f"Times {SIZES[0]:,} rows": f"{ours / smallest:.1f}",
                    "Peak MB": f"{peak:,.0f}",
                }
            )
    return markdown_table(rows)


if __name__ == "__main__":
    print(json.dumps(_cpu(sys.argv[1], Path(sys.argv[2]))) if sys.argv[1:] else ebird_rows())
