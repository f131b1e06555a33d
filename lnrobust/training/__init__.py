"""Training on given labels: the data module, `fit`, and the evidence that comes from it. No MLflow here."""
