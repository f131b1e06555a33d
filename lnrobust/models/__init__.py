"""Single models for use: training one with no study file, and predicting with a saved one."""
