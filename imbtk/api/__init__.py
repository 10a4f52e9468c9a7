"""One function for each command, the estimator, and the checks for plugins."""
