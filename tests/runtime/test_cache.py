import subprocess
import sys
from pathlib import Path

import pytest
from numba.core.registry import cpu_target

from occzoo.runtime import cache
from occzoo.runtime.kernels import Kernel


def halve(number):
    return number / 2


def loaded_from_disk():
    kernel = Kernel(halve)
    assert kernel.callable()(5) == 2.5
    return bool(kernel.compiled.cache_hits)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "cache_folder", lambda: tmp_path / "cache")
    return tmp_path / "cache"


def blanked(content):
    start = content.find(b"ELF") + 100
    return content[:start] + bytes(200) + content[start + 200 :]


@pytest.mark.parametrize("damage", [lambda _: b"", lambda content: content[:-30], blanked])
@pytest.mark.parametrize("ending", ["nbi", "nbc"])
def test_a_damaged_entry_is_made_again(folder, ending, damage):
    assert not loaded_from_disk()
    (path,) = folder.rglob(f"*.{ending}")
    path.write_bytes(damage(path.read_bytes()))
    assert [loaded_from_disk(), loaded_from_disk()] == [False, True]


def test_kernels_run_where_no_cache_can_be_written_and_are_kept_nowhere_else(folder):
    folder.write_text("a file in the folder's place stops even an administrator")
    assert [loaded_from_disk(), loaded_from_disk()] == [False, False]
    assert not list(Path(__file__).parent.rglob("*halve*"))


def test_each_kind_of_processor_has_its_own_folder(monkeypatch):
    ours, codegen = cache.cache_folder(), cpu_target.target_context.codegen()
    triple, _, features = codegen.magic_tuple()
    assert cache.cache_folder.__wrapped__() == ours
    monkeypatch.setattr(codegen, "magic_tuple", lambda: (triple, "another processor", features))
    assert cache.cache_folder.__wrapped__() != ours


_LOAD_EVERY_KERNEL = """
import gc, pkgutil, sys, occzoo
from occzoo.runtime.kernels import Kernel
for layer in ("runtime", "states", "observations", "model", "inference"):
    for module in pkgutil.iter_modules([f"{occzoo.__path__[0]}/{layer}"], f"occzoo.{layer}."):
        __import__(module.name)
kernels = [each for each in gc.get_objects() if type(each) is Kernel]
print(len(kernels), sum(each.compiled.cache_hits for each in kernels), "numba.cpython.heapq" in sys.modules)
"""


@pytest.mark.slow
def test_every_kernel_loads_without_the_compilers_imports():
    for _ in range(2):
        output = subprocess.check_output([sys.executable, "-c", _LOAD_EVERY_KERNEL], text=True)
    kernels, loaded, imported = output.split()
    assert int(kernels) == int(loaded) > 30 and imported == "False"
