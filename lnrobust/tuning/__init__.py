"""Searching a study's options with Optuna."""
