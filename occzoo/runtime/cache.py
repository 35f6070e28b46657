"""Compiled kernels on disk. A cache that is damaged, full or read-only costs time and nothing else."""

import hashlib
import os
import pickle
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core import caching, serialize, sigutils
from numba.core.ccallback import CFunc
from numba.core.registry import cpu_target


@cache
def cache_folder() -> Path:
    """Keyed by the source of this package, which holds every helper that kernels of several files share: numba
    notices a change in a kernel's own file alone.

    Keyed by processor too: two kinds of machine that add to one of numba's indexes at once can swap code.
    """
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
    machine = repr((numba.__version__, cpu_target.target_context.codegen().magic_tuple())).encode()
    root = numba.config.CACHE_DIR or os.environ.get("OCCZOO_CACHE") or platformdirs.user_cache_dir("occzoo")
    return Path(root) / "kernels" / hashlib.sha256(sources + machine).hexdigest()[:16]


class _Locator(caching.UserProvidedCacheLocator):
    """Always our folder. Numba's own locators move on from a read-only one, to the package itself."""

    @classmethod
    def from_function(cls, function: Any, source: str) -> Any:
        locator = cls(function, source)
        locator._cache_path = str(cache_folder() / cls.get_suitable_cache_subpath(source))
        return locator


class _Entries(caching.CompileResultCacheImpl):
    """Each has a checksum, since damaged machine code would run."""

    _locator_classes = [_Locator]

    def reduce(self, compiled: Any) -> tuple[bytes, bytes]:
        content = serialize.dumps(super().reduce(compiled))
        return content, hashlib.sha256(content).digest()

    def rebuild(self, context: Any, entry: tuple[bytes, bytes]) -> Any:
        content, checksum = entry
        if hashlib.sha256(content).digest() != checksum:
            raise ValueError("damaged entry")
        return super().rebuild(context, pickle.loads(content))


class _Cache(caching.FunctionCache):
    _impl_class = _Entries

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Without numba's first step, which imports all that it would need to compile."""
        try:
            return self._load_overload(signature, context)
        except Exception:  # unpickling damaged bytes can raise anything
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):
            self._impl.locator.ensure_cache_path()
            self.flush()  # a kernel has one signature, so the index holds nothing else, or is damaged
            super().save_overload(signature, compiled)


def cached_cfunc(function: Callable[..., Any], signature: Any, options: Mapping[str, Any]) -> Any:
    """`numba.cfunc(cache=True)`, with this cache in place of numba's."""
    compiled: Any = CFunc(function, sigutils.normalize_signature(signature), {}, dict(options))
    compiled._cache = _Cache(function)
    compiled.compile()
    return compiled
