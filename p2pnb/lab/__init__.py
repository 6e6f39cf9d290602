"""Experiments: configs, sweeps, results, plots and reports."""
