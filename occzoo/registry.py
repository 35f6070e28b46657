"""Classes from outside the package. A file can name one, but only the user's own code can supply it."""

from typing import Any

from occzoo.errors import InputError

_PREFIX = "outside."
_registered: dict[str, type] = {}


def register[T: type](kind: T) -> T:
    """Let formulas, specs and saved fits name your own Observation, Model or Term. It serves as a decorator.

    Args:
        kind: The class.

    Returns:
        The same class.

    Example:
        >>> @oz.register
        ... class Sightings(oz.observations.Detections): ...
    """
    if not isinstance(kind, type):
        raise InputError(f"register takes a class, not {kind!r:.60}.")
    _registered[kind.__name__] = kind
    return kind


def is_outside(kind: type) -> bool:
    return kind.__module__.partition(".")[0] != "occzoo"


def outside_name(kind: type) -> str:
    """Apart from all of occzoo's names, so that a subclass never loads as its parent."""
    return _PREFIX + kind.__name__


def registered(base: type) -> dict[str, Any]:
    return {name: kind for name, kind in _registered.items() if issubclass(kind, base)}


class Unregistered(InputError):
    """A file names a class that the program has not supplied."""


def outside_class(name: str, base: type) -> Any:
    """The class that `outside_name` named, or None if the name is not of that form."""
    if not name.startswith(_PREFIX):
        return None
    if (own := name.removeprefix(_PREFIX)) not in registered(base):
        raise Unregistered(
            f"This needs the class {own!r}, which is not one of occzoo's, and a file holds no code. Define or import "
            "that class, and pass it to oz.register first."
        )
    return _registered[own]
