"""The Survey: detections and covariates by site, season, unit and visit. It is validated once, and never changes."""

from occzoo.survey.survey import Survey

__all__ = ["Survey"]
