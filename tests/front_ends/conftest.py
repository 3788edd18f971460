import pytest

from tests.support.labs import board_table, shell_firmware


@pytest.fixture
def board(start_sim, project):
    sim = start_sim(elf=shell_firmware())
    (project / "firmhand.toml").write_text(board_table(sim=sim, elf=shell_firmware()))
    return sim
