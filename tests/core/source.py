import pytest

from dimsolve import compiled

# `make test-lowest` runs uncompiled, and so runs these.
needs_source = pytest.mark.skipif(compiled.is_usable(), reason="a compiled class cannot be patched")
