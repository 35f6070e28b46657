"""Camera-trap records and deployments become a Survey."""

from occzoo.survey.cameras.exports import is_camera_export
from occzoo.survey.cameras.reading import read_camera_data

__all__ = ["is_camera_export", "read_camera_data"]
