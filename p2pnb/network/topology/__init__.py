"""Who is linked to whom, how well, and where the sites sit."""

from p2pnb.network.topology.build import LinkSpec, Topology, build_topology
from p2pnb.network.topology.config import (
    MAX_LINKS,
    MAX_PEERS,
    Bandwidth,
    Latency,
    Link,
    Loss,
    NodeName,
    TopologyConfig,
)

__all__ = [
    "MAX_LINKS",
    "MAX_PEERS",
    "Bandwidth",
    "Latency",
    "Link",
    "LinkSpec",
    "Loss",
    "NodeName",
    "Topology",
    "TopologyConfig",
    "build_topology",
]
