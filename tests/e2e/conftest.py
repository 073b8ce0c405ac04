"""End-to-end tests of the binary that $BESOM names. Run them with ./dev test."""

import contextlib
import os
import signal
from pathlib import Path

import pytest

pytest.register_assert_rewrite("api", "support")
from support import Besom, require  # noqa: E402


def pytest_configure():
    # A shell starts background jobs with SIGINT ignored, which every Python below would inherit.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if not os.access(os.environ.get("BESOM", ""), os.X_OK):
        raise pytest.UsageError("set BESOM to the binary to test, or run ./dev test")


@pytest.fixture
def besom(tmp_path, request):
    """Calls besom in an empty folder. A sanitizer report or a leftover process fails the test."""
    besom = Besom.within(tmp_path)
    failures_before = request.session.testsfailed
    yield besom
    has_failed = request.session.testsfailed > failures_before
    leftovers = besom.end_processes()
    if has_failed:
        print(besom.last_words())
    assert not besom.sanitizer_reports(), "\n".join(besom.sanitizer_reports())
    assert has_failed or not leftovers, f"processes were left behind: {leftovers}"


@pytest.fixture
def api(besom):
    """A client of a `besom ui` in the test's folder."""
    from api import Api

    with contextlib.closing(Api.start(besom)) as api:
        yield api


@pytest.fixture
def inputs():
    """The folder of captured inputs, which are kept outside the repository."""
    folder = Path(os.environ.get("BESOM_SHARED", "/nonexistent"), "inputs")
    require(folder.is_dir(), "there is no inputs folder under BESOM_SHARED")
    return folder


@pytest.fixture
def cloud(tmp_path_factory):
    """The stand-in for SageMaker, whose packages only the heavy tests have."""
    from engines import sagemaker

    with sagemaker.running(tmp_path_factory.mktemp("cloud")) as running:
        yield running


@pytest.fixture
def fleet(request, tmp_path_factory):
    """The made-up cloud that `machines.on` names, with real machines."""
    from engines import machines

    with machines.running(request.param, tmp_path_factory.mktemp("cloud"), real=True) as cloud:
        yield cloud


@pytest.fixture(scope="module")
def chromium():
    import browser

    with browser.launched() as launched:
        yield launched


@pytest.fixture
def tabs(chromium):
    """Pages of the dashboard. Name it after `api`, so that they close before their server does."""
    import browser

    with contextlib.closing(browser.Tabs(chromium)) as tabs:
        yield tabs
