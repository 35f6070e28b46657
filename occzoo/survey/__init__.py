"""Tables of detections and covariates become a Survey: validated once, then immutable."""

from occzoo.survey.planning import design
from occzoo.survey.reading import read_survey
from occzoo.survey.survey import Survey
from occzoo.survey.tables import read_table

__all__ = ["Survey", "design", "read_survey", "read_table"]
