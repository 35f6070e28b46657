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


def model_class(kind: str) -> type[Model]:
    """Letter case, hyphens and underscores do not matter, so a class's own name serves too."""
    plain = kind.lower().replace("_", "").replace("-", "")
    for name, model in MODELS.items():
        if name.replace("_", "") == plain:
            return model
    raise InputError(f"There is no model of the kind {kind!r}. {suggestion(kind, MODELS)}")
