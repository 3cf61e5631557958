"""The two builds of the portable files: for Windows, under Wine, and for macOS, but on Linux."""

import pytest
from cast import cast  # noqa: F401
from harness import ROOT


class OnLinux:
    """It has the methods of wine.Wine."""

    def __init__(self):
        self.clserve = self.program("clserve")

    def program(self, name):
        return (ROOT / f"build-macos/on-linux/bin/{name}",)

    def enter(self, client):
        return client


@pytest.fixture(
    params=[
        pytest.param("windows", marks=pytest.mark.windows),
        pytest.param("macos-on-linux", marks=pytest.mark.macos),
    ]
)
def system(request):
    return request.getfixturevalue("wine") if request.param == "windows" else OnLinux()
