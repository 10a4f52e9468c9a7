"""The checks that plugin authors run. Every built-in component passes them."""

from imbtk.api.testing import CheckResult, check_component, check_distribution, run_checks

__all__ = ["CheckResult", "check_component", "check_distribution", "run_checks"]
