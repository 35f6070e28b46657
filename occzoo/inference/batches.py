"""Many fits at once, on any concurrent.futures executor, keeping those that finish."""

import hashlib
import json
import secrets
import sys
import zipfile
from collections.abc import Callable, Hashable, Iterator, Mapping
from concurrent.futures import BrokenExecutor, Executor, Future, as_completed
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from occzoo.errors import InputError, listing, warn
from occzoo.files import replacing
from occzoo.inference.settings import Settings
from occzoo.model.binding import BoundModel
from occzoo.parallel import available_cores
from occzoo.predictors.encoding import encode
from occzoo.progress import progress, showing
from occzoo.zoo.catalogue import describe

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class Task:
    """`work(bound, settings, **extra)` gives a dict of arrays. The task alone decides its result."""

    work: Callable[..., Arrays]
    bound: BoundModel
    settings: Settings
    extra: Mapping[str, Any] = field(default_factory=dict)

    def key(self) -> str:
        """A digest of the data, the model, the settings and the code that the result depends on."""
        arrays: list[np.ndarray] = []
        settings = asdict(replace(self.settings, cores=None))
        model, survey = self.bound.model, self.bound.survey.to_state()
        terms = [term for design in self.bound.designs.values() for term in design.terms]
        parts = [
            self.work.__module__,
            self.work.__qualname__,
            list(map(_class_digest, map(type, [model, *self.bound.observations.values(), *terms]))),
            describe(model),
            survey,
            list(self.bound.designs.values()),  # a loaded fit brings its own, and its own priors
            self.bound.parameters.defaults,
            settings,
            dict(self.extra),
        ]
        digest = hashlib.sha256(json.dumps([_source_digest(), encode(parts, arrays)]).encode())
        for array in arrays:
            digest.update(array.tobytes())
        return digest.hexdigest()[:32]

    def __call__(self) -> Arrays:
        with showing(False):  # the batch has a bar of its own
            return self.work(self.bound, self.settings, **self.extra)


@cache
def _source_digest() -> str:
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()


@cache
def _class_digest(kind: type) -> str:
    """A user's subclass is known by its name and its file. One that has no file is new to every process."""
    digest = hashlib.sha256(f"{kind.__module__}.{kind.__qualname__}".encode())
    for each in kind.__mro__:
        module = sys.modules.get(each.__module__)
        if each.__module__.partition(".")[0] in ("occzoo", *sys.stdlib_module_names):
            continue
        source = Path(getattr(module, "__file__", None) or "")
        is_in_file = source.is_file() and getattr(module, each.__qualname__, None) is each
        digest.update(source.read_bytes() if is_in_file else secrets.token_bytes())
    return digest.hexdigest()


def _kept(path: Path) -> Arrays | None:
    """None for a result that is absent or damaged, which is then made again."""
    try:
        with path.open("rb") as file:
            return dict(np.load(file))
    except (OSError, EOFError, ValueError, zipfile.BadZipFile):
        return None


class InProcess(Executor):
    """Runs each task as it is submitted. For a handful of fits, that is quicker than starting workers."""

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()
        try:
            future.set_result(fn(*args, **kwargs))
        except Exception as error:
            future.set_exception(error)
        return future


@dataclass(frozen=True)
class Batch:
    """Where fits run, and where they are kept.

    `executor` is any `concurrent.futures.Executor`, or the address of a Dask scheduler; without one, fits run
    in local processes. With a `store` folder, a batch that is run again does only the fits that it lacks.
    """

    executor: Executor | str | None = None
    store: str | Path | None = None
    progressbar: bool = True

    def run[K: Hashable](
        self, tasks: Mapping[K, Task], description: str
    ) -> tuple[dict[K, Arrays], dict[K, str]]:
        """The results, in the tasks' order, and the error of each task that failed."""
        folder = None if self.store is None else Path(self.store).expanduser()
        paths = {name: folder / f"{task.key()}.npz" for name, task in tasks.items()} if folder else {}
        results = {name: arrays for name, path in paths.items() if (arrays := _kept(path))}
        failures: dict[K, str] = {}
        waiting = {name: task for name, task in tasks.items() if name not in results}
        with showing(self.progressbar):
            finished = progress(self._finished(waiting), description, len(waiting))
        for name, future in finished:
            try:
                results[name] = future.result()
            except Exception as error:
                failures[name] = f"{type(error).__name__}: {error}"
                continue
            if folder:
                with replacing(paths[name]) as scratch:
                    np.savez(scratch, allow_pickle=False, **results[name])
        if failures:
            warn(
                f"{len(failures)} of {len(tasks)} fits failed: {listing(failures, 4)}. {next(iter(failures.values()))}"
            )
        return {name: results[name] for name in tasks if name in results}, failures

    def _finished[K](self, tasks: Mapping[K, Task]) -> Iterator[tuple[K, Future[Arrays]]]:
        if isinstance(self.executor, InProcess):
            yield from ((name, self.executor.submit(task)) for name, task in tasks.items())
            return
        lost = []
        for name, future in self._submit(tasks):
            if self.executor is None and isinstance(future.exception(), BrokenExecutor):
                lost.append(name)
            else:
                yield name, future
        # A worker that dies takes the whole local pool with it. Run singly, only the culprit fails again.
        for name in lost:
            yield from self._submit({name: tasks[name]})

    def _submit[K](self, tasks: Mapping[K, Task]) -> Iterator[tuple[K, Future[Arrays]]]:
        if not tasks:
            return
        with self._open() as executor:
            futures = {executor.submit(_on_one_core, task): name for name, task in tasks.items()}
            try:
                yield from ((futures[future], future) for future in as_completed(futures))
            finally:
                for future in futures:
                    future.cancel()

    @contextmanager
    def _open(self) -> Iterator[Executor]:
        if self.executor is None:
            import loky  # unlike the standard pool, it works from a script that has no __main__ guard

            single = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
            pool = loky.get_reusable_executor(available_cores(), timeout=120, env=single)
            try:
                yield pool
            except BaseException:  # such as Ctrl-C, after which the workers would finish all that they hold
                pool.shutdown(kill_workers=True)
                raise
        elif isinstance(self.executor, str):
            with _dask_client(self.executor) as client:
                yield client.get_executor(pure=False)
        elif hasattr(self.executor, "get_executor"):  # a Dask client, whose own futures are of another kind
            yield self.executor.get_executor(pure=False)
        else:
            yield self.executor


def _on_one_core(task: Task) -> Arrays:
    return replace(task, settings=replace(task.settings, cores=task.settings.cores or 1))()


def _dask_client(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            "A Dask scheduler needs the extra: pip install '.[cluster]' in the occzoo clone."
        ) from None
    try:
        return Client(address, timeout=20, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address!r}: {error}") from error
