"""CTest runs each file once for each backend, which SHARDED_BACKEND names."""

import pytest


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped:
        report.outcome, report.longrepr = "failed", "A skip is not a pass."
    return report
