"""A build backend that builds from the top of the repository."""

import os

from scikit_build_core.build import *  # type: ignore[import-not-found]  # noqa: F403

os.chdir("../..")
