import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def public_data():
    """The folder of public data sets, which is not part of the project."""
    if "P2PNB_DATA" not in os.environ:
        pytest.skip("P2PNB_DATA does not name the folder of public data")
    return Path(os.environ["P2PNB_DATA"]).resolve()
