import pandas as pd
import pytest

from occzoo.readers.cameras import read_camera_data


@pytest.fixture
def read():
    """Reads rows of (site, species, time) and of (site, start, end), with further columns as `extra`."""

    def read(records, cameras, extra=None, **keywords):
        return read_camera_data(
            pd.DataFrame(records, columns=["site", "species", "timestamp"]),
            pd.DataFrame(cameras, columns=["site", "start", "end"]).assign(**(extra or {})),
            **keywords,
        )

    return read


@pytest.fixture
def package():
    """The files of a small Camtrap DP package."""
    return {
        "deployments.csv": "deploymentID,locationID,deploymentStart,deploymentEnd\n"
        "007,1.10,2024-01-01T00:00:00+01:00,2024-01-15T00:00:00+01:00\n"
        "705e6036,1.1,2024-01-01T00:00:00+01:00,2024-01-08T00:00:00+01:00\n",
        "observations.csv": "deploymentID,eventID,eventStart,observationLevel,observationType,scientificName\n"
        "007,a,2024-01-07T23:30:00Z,event,animal,Vulpes vulpes\n",
    }
