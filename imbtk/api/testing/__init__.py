"""The checks that plugin authors run. Every built-in component passes them."""

from imbtk.api.testing._run import CheckResult, check_component, check_distribution, run_checks
