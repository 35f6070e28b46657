"""Every model, by the name that specs and saved fits use."""

from occzoo.errors import InputError, suggestion
from occzoo.zoo.abundance import NMixture, RoyleNichols
from occzoo.zoo.autologistic import Autologistic
from occzoo.zoo.community import Community
from occzoo.zoo.cooccurrence import Cooccurrence
from occzoo.zoo.count_detection import CountDetection
from occzoo.zoo.dynamic import Dynamic
from occzoo.zoo.dynamic_cooccurrence import DynamicCooccurrence
from occzoo.zoo.false_positive import FalsePositive
from occzoo.zoo.model import Model
from occzoo.zoo.multiscale import MultiScale
from occzoo.zoo.multistate import MultiState
from occzoo.zoo.occupancy import Occupancy
from occzoo.zoo.time_to_detection import TimeToDetection

_ZOO: list[type[Model]] = [
    Occupancy,
    Cooccurrence,
    Community,
    Dynamic,
    Autologistic,
    DynamicCooccurrence,
    RoyleNichols,
    NMixture,
    FalsePositive,
    MultiState,
    MultiScale,
    TimeToDetection,
    CountDetection,
]
MODELS = {model.kind: model for model in _ZOO}


def require_catalogued(model: Model) -> None:
    """A saved fit holds no code, so it can name only a class that occzoo has."""
    if type(model) not in _ZOO:
        raise InputError(
            f"A fit of {type(model).__name__} cannot be saved: the class is not one of occzoo's own, and a saved "
            "fit holds no code to rebuild it. Keep the draws with fit.idata.to_netcdf(path)."
        )


def model_class(kind: str) -> type[Model]:
    """Letter case, hyphens and underscores do not matter, so a class's own name serves too."""
    plain = kind.lower().replace("_", "").replace("-", "")
    for name, model in MODELS.items():
        if name.replace("_", "") == plain:
            return model
    raise InputError(f"There is no model of the kind {kind!r}. {suggestion(kind, MODELS)}")
