"""From the store to frames, statistics, figures and a page. It reads the store and nothing else."""
