"""Peer-to-peer learning over data that cannot leave its sites."""
