import importlib.util

import pytest

HAS_TORCH = importlib.util.find_spec("torch") is not None


class _NeedsTorch(pytest.Item):
    def runtest(self):
        pytest.skip("PyTorch is not installed")


class _Unimportable(pytest.File):
    def collect(self):
        """One skipped test, since pytest calls a run that collects none a failure."""
        yield _NeedsTorch.from_parent(self, name="needs_torch")


def pytest_pycollect_makemodule(module_path, parent):
    return None if HAS_TORCH else _Unimportable.from_parent(parent, path=module_path)


@pytest.fixture(autouse=HAS_TORCH)
def _fresh_compiler():
    import torch

    torch.set_num_threads(1)
    torch.manual_seed(0)
    torch.compiler.reset()


@pytest.fixture(scope="session", autouse=HAS_TORCH)
def _own_disk_cache(tmp_path_factory):
    """No test may be served code that an earlier run compiled."""
    from torch._inductor import config

    quick_cpp = {"cpp.vec_isa_ok": False, "cpp_cache_precompile_headers": False, "compile_threads": 1}
    with pytest.MonkeyPatch.context() as patch, config.patch(quick_cpp):
        patch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path_factory.mktemp("inductor")))
        yield
