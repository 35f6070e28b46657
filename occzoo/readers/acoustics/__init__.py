"""BirdNET's tables and a list of recordings become a Survey."""

from occzoo.readers.acoustics.reading import read_acoustic_data
from occzoo.readers.acoustics.results import is_birdnet

__all__ = ["is_birdnet", "read_acoustic_data"]
