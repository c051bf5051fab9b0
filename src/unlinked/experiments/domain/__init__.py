"""The types that pass between the store's readers and the estimators. They hold no logic."""
