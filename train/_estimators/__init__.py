"""The scikit-learn estimators. Only this folder imports scikit-learn."""
