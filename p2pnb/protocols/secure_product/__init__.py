"""Gangrade and Patel's three layers: each party trains alone, and only classifying is joint.

Input layer: a party learns from its own columns and the class. Intermediate layer: the parties' likelihoods
are multiplied, as a sum of logarithms under pairwise masks. Output layer: the Learner, the paper's P1, picks
each row's class and tells the others.
"""

from p2pnb.protocols.secure_product.learner import SecureProduct

__all__ = ["SecureProduct"]
