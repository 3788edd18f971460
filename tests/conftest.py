import contextlib
import sys

import pytest
from hypothesis import HealthCheck, settings

from tests.support.front_ends import cli
from tests.support.labs import Lab, shell_firmware
from tests.support.sims import simulator
from tests.support.warm import Forker

# These are about how processes start and end, so theirs are not forks: see support/warm.py.
STARTED_AFRESH = (
    "tests/front_ends/test_daemon.py",
    "tests/manual/test_transcripts.py",
    "tests/misbehaving/test_killed.py",
    "tests/packaging/",
    "tests/sim/test_command.py",
)
# These go first, so that no worker is left alone with one at the end.
LONGEST = (
    "tests/peripherals/test_vendor_files.py",
    "tests/casebook/",
    "tests/contract/",
    "tests/firmware/",
    "tests/packaging/",
    "tests/misbehaving/",
    "tests/farm/",
    "tests/shell/",
    "tests/sim/",
    "tests/servers/",
    "tests/values/",
)

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    def place(item):
        return next(
            (n for n, each in enumerate(LONGEST) if item.nodeid.startswith(each)), len(LONGEST)
        )

    items.sort(key=place)


@pytest.fixture(autouse=True, scope="session")
def session_home(tmp_path_factory):
    """No test may see or change the user's own grants, locks, simulators and packs."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FIRMHAND_HOME", str(tmp_path_factory.mktemp("home")))
        patch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("packs")))
        yield


@pytest.fixture(scope="session")
def forker(session_home):
    with contextlib.closing(Forker.start()) as forker:
        yield forker


@pytest.fixture(autouse=True, scope="module")
def warm_starts(request):
    is_cold = sys.platform != "linux" or request.node.nodeid.startswith(STARTED_AFRESH)
    with contextlib.nullcontext() if is_cold else request.getfixturevalue("forker").in_use():
        yield


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("FIRMHAND_HOME", str(tmp_path / "home"))
    (tmp_path / "home").mkdir()
    return tmp_path / "home"


@pytest.fixture
def folder(tmp_path, home):
    (folder := tmp_path / "my 固件").mkdir()
    return folder


@pytest.fixture
def project(folder):
    """A folder whose daemon is stopped afterwards."""
    (folder / "firmhand.toml").touch()
    yield folder
    cli(folder, "daemon", "stop")


@pytest.fixture
def start_sim(home):
    with contextlib.ExitStack() as stack:
        yield lambda *arguments, **options: stack.enter_context(simulator(*arguments, **options))


@pytest.fixture
def lab(folder, start_sim):
    """After `start_sim`, so that it is closed while the simulators still answer."""
    with contextlib.closing(Lab(folder)) as lab:
        yield lab


@pytest.fixture
def shell(start_sim, lab):
    """The built-in board running firmware/programs/shell.c, as the lab's one board."""
    sim = start_sim(elf=shell_firmware())
    lab.use(sim, elf=shell_firmware())
    return sim


@pytest.fixture
def anyio_backend():
    return "asyncio"
