"""The fitted model, its nodes and its storage. Loading and scoring import nothing above this package."""
