"""Secure aggregation after Bonawitz et al. and Bell et al.: the Learner sees only the total of the counts.

Each site hides its counts under a mask of its own and one for each neighbour in a `Ring`; the pairwise
masks cancel in the sum. The Learner is not in the ring, and nothing is taken on its word: neighbours swap
keys directly, compare the lists of contributors that they were shown, and see for themselves who has gone.
"""

from p2pnb.protocols.secure_sum.learner import SecureSum

__all__ = ["SecureSum"]
