"""Flax models. Their export times are compared by benchmarks/jax_assist.py."""

import pytest

from benchmarks.jax_assist import build, compare_with_eager, export
from tests.jax.support import REFUSED


@pytest.mark.parametrize("name", ["resnet", "unet"])
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_it_exports_at_any_image_size_only_with_help(name):
    model = build(name)
    with pytest.raises(REFUSED):
        export(name, model, assisted=False)
    compare_with_eager(name, model, export(name, model, assisted=True))
