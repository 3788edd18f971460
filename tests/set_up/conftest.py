import contextlib
import json

import pytest
from click.testing import CliRunner

from firmhand.agents.setup import project as setup_project
from firmhand.cli.main import main
from tests.support.labs import Lab


@pytest.fixture(autouse=True)
def no_settings_of_the_users(tmp_path, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "claude"))
    monkeypatch.setenv("PLATFORMIO_CORE_DIR", str(tmp_path / "platformio"))


@pytest.fixture(scope="session")
def discovery(tmp_path_factory):
    """The real operation, in this process, and asked each question once: each takes a second."""
    answers = {}
    with contextlib.closing(Lab(tmp_path_factory.mktemp("boardless"))) as lab:

        class Remembering:
            attached = None

            def call(self, operation, **arguments):
                if (key := json.dumps(arguments)) not in answers:
                    answers[key] = lab.call(operation, **arguments)
                answer = answers[key]
                if self.attached and not arguments:
                    return type(answer)(**{**vars(answer), "data": answer.data | self.attached})
                return answer

        yield Remembering


@pytest.fixture
def init(folder, discovery, monkeypatch):
    """`firmhand init` in this process. `attached` stands in for what is on USB."""

    def init(*words, status=0, attached=None, at=folder):
        daemon = discovery()
        daemon.attached = attached or {"probes": [], "ports": []}
        monkeypatch.setattr(
            setup_project, "boardless_client", lambda: contextlib.nullcontext(daemon)
        )
        result = CliRunner().invoke(main, ["init", "--project", at, *words], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    return init
