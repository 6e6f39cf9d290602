import pytest

from tests.live.sites import Sites, table_of


@pytest.fixture
def sites(tmp_path):
    sites = Sites(tmp_path)
    yield sites
    sites.kill(*sites.processes)


@pytest.fixture
def three(sites):
    """Sites that are not serving yet, with 18, 24 and 30 rows."""
    for name, rows in ("x", 18), ("y", 24), ("z", 30):
        sites.add(name, table_of(rows), allow=["batched", "mobile", "gossip", "tree"])
    return sites
