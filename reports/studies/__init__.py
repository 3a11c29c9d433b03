"""The papers' experiments, under their own settings."""
