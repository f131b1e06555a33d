"""Resolving a study into cells, executing them on workers, and scoring them."""
