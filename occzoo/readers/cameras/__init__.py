"""Camera-trap records and deployments become a Survey."""

from occzoo.readers.cameras.exports import is_camera_export
from occzoo.readers.cameras.reading import read_camera_data

__all__ = ["is_camera_export", "read_camera_data"]
