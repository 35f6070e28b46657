"""Public data sets, downloaded once from their publishers and checksummed."""

import hashlib
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import xarray as xr

from occzoo.errors import InputError, suggestion
from occzoo.readers import read_survey, read_table
from occzoo.readers.r_objects import read_r
from occzoo.survey import Survey


@dataclass(frozen=True)
class Dataset:
    description: str
    credit: str
    url: str  # of the folder, at a fixed commit
    files: Mapping[str, tuple[str, str]]  # read_survey's table argument -> file name, SHA-256
    read: Callable[..., Survey] = read_survey
    grid: tuple[str, str] | None = None  # file name, SHA-256


def _read_chicago_seasons(detections: Path, sites: Path) -> Survey:
    species = ["Coyote", "Opossum", "Raccoon"]
    daily = read_survey(detections, site="StationID", visit="Date", species=species, season_order="file")
    described = read_table(sites, ids=["StationID"])["StationID"]
    return daily.select(sites=daily.sites.index.isin(described)).with_covariates(
        sites=sites, site="StationID"
    )


def _birds(path: Path) -> dict[str, Any]:
    """spOccupancy's list, whose coordinates take the names that they have in its grid."""
    (parts,) = read_r(path).values()
    return dict(parts, coords=parts["coords"].assign_coords(dim_1=["Easting", "Northing"]))


def _read_hubbard_brook_seasons(detections: Path) -> Survey:
    parts = _birds(detections)
    # Its other two covariates repeat the site and the season.
    return read_survey(parts | {"occ.covs": {"Elevation": parts["occ.covs"]["elev"]}})


def _read_bartlett(detections: Path) -> Survey:
    parts = _birds(detections)
    sites = [f"B{number + 1}" for number in range(parts["y"].shape[1])]
    return read_survey(parts | {"y": parts["y"].assign_coords(dim_1=sites)}, species=_WARBLERS_AND_VIREOS)


def _read_crossbill(detections: Path) -> Survey:
    return read_survey(
        {"crossbill": detections}, site="id", y="det", visits_per_season=3, season_order=range(1999, 2008)
    )


_WARBLERS_AND_VIREOS = (
    *("AMRE", "BAWW", "BHVI", "BLBW", "BLPW", "BTBW"),
    *("BTNW", "CAWA", "MAWA", "NAWA", "OVEN", "REVI"),
)
_GITHUB = "https://raw.githubusercontent.com"
_SP_OCCUPANCY = f"{_GITHUB}/biodiverse/spOccupancy/d2942b91e33d9bb073a8aa8ca86db22f4fbf729e/data/"
_HUBBARD_BROOK = (
    "Rodenhouse and Sillett (2019), Hubbard Brook Experimental Forest, "
    "doi:10.6073/pasta/faca2b2cf2db9d415c39b695cc7fc217; github.com/biodiverse/spOccupancy (GPL >= 3)."
)

DATASETS = {
    "chicago": Dataset(
        description="Daily camera detections of coyote and gray squirrel at 92 Chicago sites over 38 days.",
        credit="Mason Fidino and colleagues, Lincoln Park Zoo; github.com/mfidino/rota_model (MIT).",
        url=f"{_GITHUB}/mfidino/rota_model/4be754fdb6c50514cd9b3a309be08e333114ea2c/data/",
        files={
            "detections": (
                "squirrel_coyote.csv",
                "431e409d7b8fc5a0de989d77863742e52e64a30a6701b224c1a9c9105cf1db73",
            ),
            "sites": (
                "site_covariates.csv",
                "d9a4d43b21cd8c186451c8c186c9e44aa04bb6533287b17476348ea07e984135",
            ),
        },
    ),
    "chicago_seasons": Dataset(
        description="Daily camera detections of coyote, opossum and raccoon at 103 Chicago sites in 13 seasons.",
        credit="Fidino, Simonis and Magle, Methods in Ecology and Evolution; github.com/mfidino/dcom.",
        url=f"{_GITHUB}/mfidino/dcom/13bfe2b960a1bd32830f4e300d8532f8859f5c89/data/",
        files={
            "detections": (
                "fidino_sp_data.csv",
                "fc8e5564e83738278a6df9cae45097a0b0a3c6653b1f91328350889ca7e1020d",
            ),
            "sites": (
                "fidino_covariate_data.csv",
                "cf9c4caf002f615d536bcbd71a426e294fd71d5b286dcd07c67cc75f34d734ed",
            ),
        },
        read=_read_chicago_seasons,
    ),
    "hubbard_brook": Dataset(
        description="Point counts of 12 birds at 373 sites in Hubbard Brook Experimental Forest, 3 visits in 2015.",
        credit=f"{_HUBBARD_BROOK} The grid is from the National Elevation Dataset (Gesch et al. 2002).",
        url=_SP_OCCUPANCY,
        files={
            "detections": ("hbef2015.rda", "61de0f8bb808cc772880726835490ae85b7893b19bbceadfdade896471e3659e")
        },
        read=lambda detections: read_survey(_birds(detections)),
        grid=("hbefElev.rda", "7bedd2b4ef009c296171fa327fe5ccdd50be0962c39e69ae6bbfe8e09edb4bc7"),
    ),
    "hubbard_brook_seasons": Dataset(
        description="Point counts of 12 birds at 373 sites in Hubbard Brook Experimental Forest, 2010 to 2018.",
        credit=_HUBBARD_BROOK,
        url=_SP_OCCUPANCY,
        files={
            "detections": (
                "hbefTrends.rda",
                "a307fa13e5c6657416391f0de3c436342f70bd7ae2d2c5bb0430bd77bca69f32",
            )
        },
        read=_read_hubbard_brook_seasons,
    ),
    "bartlett": Dataset(
        description="Hubbard Brook's 12 birds at 80 sites in Bartlett Forest in 2015. A visit is one of three "
        "two-minute periods, and is missing after a species' first detection.",
        credit="The National Ecological Observatory Network, doi:10.48443/s730-dy13; "
        "github.com/biodiverse/spOccupancy (GPL >= 3).",
        url=_SP_OCCUPANCY,
        files={
            "detections": ("neon2015.rda", "0647bc40c208a714c0c8296d6d5ce747b8e2d5d7817adbad6bdf3a89f311319b")
        },
        read=_read_bartlett,
    ),
    "crossbill": Dataset(
        description="The European crossbill in 267 Swiss quadrats, up to 3 visits a year from 1999 to 2007.",
        credit="Schmid, Zbinden and Keller (2004), Swiss Ornithological Institute; "
        "github.com/ecoverseR/unmarked (GPL >= 3).",
        url=f"{_GITHUB}/ecoverseR/unmarked/f9c4f637bd411e2d3000be017916ea43e4399f29/data/",
        files={
            "detections": (
                "crossbill.rda",
                "71030952382d362db5556fba01390c5d2f5354df091f87158e319a04c2022bd2",
            )
        },
        read=_read_crossbill,
    ),
}


def load(name: str) -> Survey:
    """A public data set. `DATASETS[name].credit` says whom to credit.

    Files are looked for in `$OCCZOO_DATA/<name>/`, then in the user's cache, and else downloaded.

    Args:
        name: "chicago", "chicago_seasons", "hubbard_brook", "hubbard_brook_seasons", "bartlett" or "crossbill".

    Returns:
        The survey.

    Example:
        >>> oz.datasets.load("hubbard_brook").select(species="OVEN")
    """
    tables: dict[str, Any] = fetch(name)
    return DATASETS[name].read(**tables)


def fetch(name: str) -> dict[str, Path]:
    """A data set's raw files, with their checksums verified.

    Args:
        name: As in `load`.

    Returns:
        Their paths, keyed by the argument of `read_survey` that each one is.

    Example:
        >>> oz.read_survey(**oz.datasets.fetch("chicago"))
    """
    if name not in DATASETS:
        raise InputError(f"There is no data set {name!r}. {suggestion(name, DATASETS)}")
    return {
        table: _local(name, file, checksum) or _download(name, file, checksum)
        for table, (file, checksum) in DATASETS[name].files.items()
    }


def grid(name: str) -> xr.Dataset:
    """A data set's covariates over its whole area, under the survey's names, for `predict` and `plot_map`.

    Args:
        name: As in `load`. Hubbard Brook's sets have one.

    Returns:
        An xarray Dataset.

    Example:
        >>> oz.datasets.grid("hubbard_brook")
    """
    grids = {key: dataset.grid for key, dataset in DATASETS.items() if dataset.grid}
    if name not in grids:
        raise InputError(f"There is no grid for {name!r}. {suggestion(name, grids)}")
    cells = read_table(_local(name, *grids[name]) or _download(name, *grids[name]))
    return cells.rename(columns={"val": "Elevation"}).set_index(["Northing", "Easting"]).to_xarray()


def _local(name: str, file: str, checksum: str) -> Path | None:
    folder = os.environ.get("OCCZOO_DATA")
    if not folder or not (path := Path(folder).expanduser() / name / file).is_file():
        return None
    with path.open("rb") as stream:
        if hashlib.file_digest(stream, "sha256").hexdigest() != checksum:
            raise InputError(
                f"{path} is not the published file (wrong checksum). Remove it to download a fresh copy, "
                "or read your own version with read_survey."
            )
    return path


def _download(name: str, file: str, checksum: str) -> Path:
    import pooch

    url = DATASETS[name].url + file
    try:
        folder = pooch.os_cache("occzoo") / name
        return Path(pooch.retrieve(url, f"sha256:{checksum}", fname=file, path=folder))
    except ValueError as error:
        raise InputError(f"The download of {url} failed its checksum. Try again.") from error
    except OSError as error:
        raise InputError(
            f"Could not download {url} ({type(error).__name__}). Without a connection, put the file in "
            f"<folder>/{name}/ and set OCCZOO_DATA to that folder."
        ) from error
