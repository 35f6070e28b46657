"""Which format the tables are in, and which column plays which role."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from occzoo.errors import InputError, listing, suggestion
from occzoo.readers.cameras.options import Options
from occzoo.readers.sources import Table
from occzoo.readers.times import Stamps, read_stamps

CAMTRAP_DP, WILDLIFE_INSIGHTS = "Camtrap DP", "Wildlife Insights"
CAMTRAPR, PLAIN = "camtrapR tables", "record and deployment tables"
EXPORTS = (CAMTRAP_DP, WILDLIFE_INSIGHTS)
# Camtrap DP allows these for a missing value of any type, and Python writes them.
NOT_A_NUMBER = ("NaN", "nan")

# Headings match whatever their letter case and punctuation. "a+b" is a date column with its time column.
_USUAL = {
    "site": "site site_id site_name station station_id location_id location_name placename",
    "deployment": "deployment deployment_id",
    "camera": "camera camera_id",
    "species_column": "species scientific_name species_name specific_epithet",
    "time": "date_time_original timestamp date_time date+time date time",
    "start": "start_date+start_time setup_date+setup_time start start_date start_time setup setup_date "
    "deployment_start",
    "end": "end_date+end_time retrieval_date+retrieval_time end end_date end_time retrieval retrieval_date "
    "deployment_end",
    "longitude": "longitude lon long lng decimal_longitude",
    "latitude": "latitude lat decimal_latitude",
    "easting": "utm_x easting utm_e",
    "northing": "utm_y northing utm_n",
}
# In a known format the first of these that is present is taken.
_OWN = {
    CAMTRAP_DP: {
        "site": "location_id location_name",
        "species_column": "scientific_name",
        "time": "event_start timestamp",
        "start": "deployment_start start",
        "end": "deployment_end end",
    },
    WILDLIFE_INSIGHTS: {"site": "placename site_name", "time": "start_time timestamp"},
    CAMTRAPR: {"site": "station", "species_column": "species", "time": "date_time_original"},
    PLAIN: {},
}
# Columns of the records that may be absent. The first heading that is present is taken.
_DETAILS = {
    "photo": "media_id image_id photo_id file_path file_name image_name photo_name file",
    "method": "classification_method identified_by",
    "labeller": "classified_by identified_by observer",
    "confidence": "classification_probability cv_confidence confidence confidence_score conf",
    "sex": "sex",
    "age": "life_stage age age_class",
    "individual": "individual_id individual",
}
_OWN_DETAILS = {
    CAMTRAP_DP: {"level": "observation_level", "event": "event_id", "event_end": "event_end"},
    WILDLIFE_INSIGHTS: {"event": "sequence_id", "event_end": "end_time"},
}
# Wildlife Insights has one name for group sizes among images, and another among sequences.
_GROUP_SIZES = ("number_of_objects", "group_size")
_MEANINGS = {
    "site": "site ids",
    "species_column": "species",
    "time": "the records' dates and times",
    "start": "the starts",
    "end": "the ends",
}
_DOWNTIME = re.compile(r"problem([0-9]*)(from|to)")


def bare(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.casefold())


def headings_like(table: Table, name: str) -> list[str]:
    return [name] if name in table.frame else [c for c in table.frame.columns if bare(c) == bare(name)]


def heading(table: Table, name: str) -> str | None:
    found = headings_like(table, name)
    if len(found) > 1:
        raise InputError(f"In {table.name}, {listing(found)} could each be {name!r}. Rename all but one.")
    return found[0] if found else None


def expected_headings(options: Options) -> set[str]:
    """Lower-case names by which a header row can be told from a title."""
    usual = {name for names in _USUAL.values() for name in re.split("[ +]", names)}
    stated = {name.casefold() for role in _USUAL for name in options.columns(role)}
    return usual | set(map(bare, usual)) | stated


def without_nan(values: pd.Series) -> pd.Series:
    if values.dtype.kind != "O":
        return values
    spelled = values.isin(NOT_A_NUMBER)
    return values.mask(spelled) if spelled.any() else values


def downtime_columns(table: Table) -> list[tuple[str, str]]:
    pairs: dict[str, dict[str, str]] = {}
    for name in table.frame:
        if match := _DOWNTIME.fullmatch(bare(name)):
            pairs.setdefault(match[1], {})[match[2]] = name
    for pair in pairs.values():
        if len(pair) == 1:
            raise InputError(
                f"In {table.name}, {listing(pair.values())} has no partner. Downtime takes two columns, "
                "such as Problem1_from and Problem1_to."
            )
    return [(pair["from"], pair["to"]) for pair in pairs.values()]


@dataclass(frozen=True)
class Format:
    name: str
    options: Options

    @classmethod
    def of(cls, records: Table, options: Options) -> "Format":
        marks: Mapping[str, list[str]] = {
            CAMTRAP_DP: ["deployment_id", "observation_type", "scientific_name"],
            WILDLIFE_INSIGHTS: ["deployment_id", "genus", "species", "common_name"],
            CAMTRAPR: ["station", "species", "date_time_original"],
        }
        fitting = (name for name, needed in marks.items() if all(headings_like(records, n) for n in needed))
        return cls(next(fitting, PLAIN), options)

    def usual(self, table: Table, role: str) -> list[list[str]]:
        """Every column, or pair of columns, that has a usual name for this role; the format's own first."""
        for names in (_OWN[self.name].get(role, ""), _USUAL[role]):
            found: list[list[str]] = []
            for name in names.split():
                columns = [column for part in name.split("+") if (column := heading(table, part))]
                if len(columns) == name.count("+") + 1 and not any(columns[0] in pair for pair in found):
                    found.append(columns)
            if found:
                return found
        return []

    def stated(self, table: Table, role: str) -> list[str]:
        """The columns that the role's keyword names, if this table has them."""
        columns = [heading(table, name) for name in self.options.columns(role)]
        return [column for column in columns if column] if all(columns) else []

    def unstated(self, table: Table, role: str) -> list[str]:
        found = self.usual(table, role)
        # Beside a timestamp, a date and a time only say it again.
        if role == "time":
            found = [names for names in found if bare(names[0]) not in ("date", "time")] or found
        if len(found) > 1 and role not in _OWN[self.name]:
            raise InputError(
                f"In {table.name}, {listing(' with '.join(names) for names in found)} could each hold "
                f"{_MEANINGS.get(role, f'the {role}')}. Name one with {role}=."
            )
        return found[0] if found else []

    def find(self, table: Table, role: str, required: bool = False) -> list[str]:
        wanted = self.options.columns(role)
        found = self.stated(table, role) if wanted else self.unstated(table, role)
        if wanted and not found:
            absent = next(name for name in wanted if not heading(table, name))
            raise InputError(f"{role}={absent!r} is not in {table.name}. {suggestion(absent, table.frame)}")
        if required and not found:
            raise InputError(
                f"Which column of {table.name} holds {_MEANINGS[role]}? Name it with {role}=. "
                f"The columns are {listing(table.frame, 30)}."
            )
        return found

    def detail(self, records: Table, role: str) -> str | None:
        """The column of the records for a role that they can do without."""
        if role == "count" and self.name == WILDLIFE_INSIGHTS and self.options.count in _GROUP_SIZES:
            names = [self.options.count, *_GROUP_SIZES]
            if found := next(filter(None, (heading(records, name) for name in names)), None):
                return found
        if self.options.columns(role):
            return self.find(records, role)[0]
        names = (_DETAILS | _OWN_DETAILS.get(self.name, {})).get(role, "").split()
        return next((column for name in names for column in headings_like(records, name)), None)

    def stamps(self, values: pd.Series, where: Callable[[int], str]) -> Stamps:
        stamps = read_stamps(values, where)
        if (stamps.unreadable(True) & stamps.unreadable(False)).any():
            stamps = read_stamps(without_nan(values), where)
        if self.name != WILDLIFE_INSIGHTS:
            return stamps
        # Spreadsheets and R add a Z to what is local time.
        return replace(stamps, offset=np.broadcast_to(np.nan, len(values)))

    def own_ids(self, records: Table) -> list[str]:
        """The columns that tell cameras apart, in records that come without a table of them."""
        found = {role: self.find(records, role) for role in ("site", "camera", "deployment")}
        if not any(found.values()):
            self.find(records, "site", required=True)
        project = headings_like(records, "project_id") if found["deployment"] else []
        return list(dict.fromkeys([*project[:1], *(name for names in found.values() for name in names)]))

    def link(self, records: Table, cameras: Table) -> list[tuple[str, str]]:
        """The pairs of columns, in the records and in the cameras, that tie a record to its deployment."""

        def shared(role: str) -> list[tuple[str, str]]:
            left, right = (self.stated(t, role) or self.unstated(t, role) for t in (records, cameras))
            if self.options.columns(role) and not (self.stated(records, role) or self.stated(cameras, role)):
                self.find(cameras, role)
            return [(left[0], right[0])] if left and right else []

        if pairs := shared("deployment"):
            projects = heading(records, "project_id"), heading(cameras, "project_id")
            if projects[0] and projects[1] and cameras.frame[projects[1]].nunique() > 1:
                pairs.insert(0, (projects[0], projects[1]))
            return pairs
        site = shared("site")
        if site and not self.stated(records, "site") and (same := heading(cameras, site[0][0])):
            # site= may name a grouping of stations that only the cameras table knows.
            site = [(site[0][0], same)]
        if pairs := site + [pair for pair in shared("camera") if pair not in site]:
            return pairs
        raise InputError(
            f"No column ties {records.name} ({listing(records.frame)}) to {cameras.name} "
            f"({listing(cameras.frame)}). Call it the same in both, and name it with site= or deployment=."
        )
