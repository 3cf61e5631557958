"""The wheel that `./dev wheel` has built, installed."""

import pytest
from packaged.installing import built, install


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    """Only this account can enter the folder, so the workers of root's daemon cannot."""
    return install(tmp_path_factory.mktemp("installed"), built("*.whl"))
