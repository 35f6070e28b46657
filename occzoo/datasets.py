"""Public data sets, downloaded once from their publishers and checksummed."""

import hashlib
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from occzoo.errors import InputError, suggestion
from occzoo.readers import read_survey, read_table
from occzoo.survey import Survey


@dataclass(frozen=True)
class Dataset:
    description: str
    credit: str
    url: str  # of the folder, at a fixed commit
    files: Mapping[str, tuple[str, str]]  # read_survey's table argument -> file name, SHA-256
    read: Callable[..., Survey] = read_survey


def _read_chicago_seasons(detections: Path, sites: Path) -> Survey:
    species = ["Coyote", "Opossum", "Raccoon"]
    daily = read_survey(detections, site="StationID", visit="Date", species=species, season_order="file")
    described = read_table(sites, ids=["StationID"])["StationID"]
    return daily.select(sites=daily.sites.index.isin(described)).with_covariates(
        sites=sites, site="StationID"
    )


_GITHUB = "https://raw.githubusercontent.com"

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
}


def load(name: str) -> Survey:
    """A public data set as a Survey. `DATASETS[name].credit` says whom to credit.

    Files are looked for in `$OCCZOO_DATA/<name>/`, then in the user's cache, and else downloaded.
    """
    tables: dict[str, Any] = fetch(name)
    return DATASETS[name].read(**tables)


def fetch(name: str) -> dict[str, Path]:
    """The checked files of a data set, keyed by the argument of `read_survey` that each one is."""
    if name not in DATASETS:
        raise InputError(f"There is no data set {name!r}. {suggestion(name, DATASETS)}")
    return {
        table: _local(name, file, checksum) or _download(name, file, checksum)
        for table, (file, checksum) in DATASETS[name].files.items()
    }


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
