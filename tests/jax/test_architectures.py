"""A Flax model. Export times are compared by benchmarks/jax_assist.py."""

import pytest

from benchmarks.jax_assist import build, compare_with_eager, export
from tests.jax.support import REFUSED


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_resnet_exports_at_any_image_size_only_with_help():
    model = build("resnet")
    with pytest.raises(REFUSED):
        export("resnet", model, assisted=False)
    compare_with_eager("resnet", model, export("resnet", model, assisted=True))
