import pytest


@pytest.fixture(scope="module", autouse=True)
def simulators_home(tmp_path_factory):
    """Keeps these simulators out of the user's listing, and out of other modules'."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FIRMHAND_HOME", str(tmp_path_factory.mktemp("home")))
        yield
