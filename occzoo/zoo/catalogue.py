"""Every model, by the name that specs and saved fits use."""

from occzoo.errors import InputError, suggestion
from occzoo.zoo.autologistic import Autologistic
from occzoo.zoo.cooccurrence import Cooccurrence
from occzoo.zoo.dynamic import Dynamic
from occzoo.zoo.dynamic_cooccurrence import DynamicCooccurrence
from occzoo.zoo.model import Model
from occzoo.zoo.occupancy import Occupancy

MODELS: dict[str, type[Model]] = {
    model.kind: model for model in (Occupancy, Cooccurrence, Dynamic, Autologistic, DynamicCooccurrence)
}


def model_class(kind: str) -> type[Model]:
    """Letter case, hyphens and underscores do not matter, so a class's own name serves too."""
    plain = kind.lower().replace("_", "").replace("-", "")
    for name, model in MODELS.items():
        if name.replace("_", "") == plain:
            return model
    raise InputError(f"There is no model of the kind {kind!r}. {suggestion(kind, MODELS)}")
