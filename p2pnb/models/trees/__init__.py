"""Decision trees and rules after C4.5 and C5.0. Importing this package loads numba."""

from p2pnb.models.trees.learn import learn_rules, learn_trees

__all__ = ["learn_rules", "learn_trees"]
