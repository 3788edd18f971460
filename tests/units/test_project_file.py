import pytest

from firmhand.config.project import ProjectConfig, load

CLEAN = '[boards.blinky]\nchip = "stm32f103rc"\nelf = "build/app.elf"\nwire = "swd"\n'


@pytest.mark.parametrize("content", [None, b"", b"\xef\xbb\xbf", b"# nothing yet\r\n"])
def test_an_empty_file_is_valid(lab, content):
    if content is not None:
        lab.bench.project_file.write_bytes(content)
    assert lab.status().data["boards"] == []
    lab.refuses("no_board", "halt")


@pytest.mark.parametrize(
    "untidy",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n\r\n"),
        CLEAN.replace('"build/app.elf"', r"['build\app.elf']"),
        CLEAN.replace('"swd"', '" SWD "').replace('"stm32f103rc"', '"stm32f103rc "'),
        "format = 1\n" + CLEAN,
    ],
)
def test_untidy_files_mean_the_same(tmp_path, untidy):
    (tmp_path / "clean").write_text(CLEAN)
    (tmp_path / "untidy").write_bytes(untidy.encode())
    assert load(ProjectConfig, tmp_path / "untidy") == load(ProjectConfig, tmp_path / "clean")


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (CLEAN + "consol = 'COM3'", "`boards.blinky.consol`. Did you mean `console`?"),
        (CLEAN + "Baud = 9600", "Did you mean `baud`?"),
        (CLEAN + "protected = [{ at = 0, lenght = 4 }]", "Did you mean `length`?"),
        ("[board.blinky]", "Did you mean `boards`?"),
        ('chip = "nrf51"', "[boards.main]"),
        ('[boards]\nchip = "nrf51"', "must be a table"),
        (CLEAN + "probe = 1234", "in quotes"),
        (CLEAN + 'console = "tcp://localhost"', "tcp://HOST:PORT"),
        (CLEAN + 'image = "C:\\Users\\app.hex"', "forward slashes"),
        (CLEAN + 'image = "build\\new.hex"', "forward slashes"),
        (CLEAN + 'allow = ["flash"]', "Unknown key"),
        (CLEAN + "baud =\n", "line 5"),
        ("format = 2", "newer firmhand"),
        ("a = " + "[" * 5000, "nested too deeply"),
        ("#" * (2 << 20), "limit"),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_a_mistake_is_named(lab, content, words):
    lab.bench.project_file.write_bytes(content.encode())
    assert words in lab.refuses("bad_config", "status").seen


def test_doctor_works_with_a_broken_file(lab):
    lab.write(CLEAN + "consol = 1")
    answer = lab.doctor()
    assert not answer.ok
    assert "consol" in answer.text


def test_configure_keeps_what_the_file_holds(lab):
    file = lab.bench.project_file
    file.write_bytes(
        ("# 我的板子\n" + CLEAN + "deny = ['flash']  # for now\n").replace("\n", "\r\n").encode()
    )
    lab.configure(console='COM3"\n[evil]', baud="9600", wire="jtag", elf="")
    lab.configure(board="second", elf=["boot.elf", "out\\app.elf"], login_user="root")
    saved = file.read_bytes().decode()
    assert saved.startswith("# 我的板子\r\n")
    assert "deny = ['flash']  # for now\r\n" in saved
    boards = load(ProjectConfig, file).boards
    assert (boards["blinky"].console, boards["blinky"].elf) == ('COM3"\n[evil]', ())
    assert boards["second"].elf == ("boot.elf", "out/app.elf")
    assert boards["second"].is_linux
    lab.refuses("which_board", "configure", baud=1)
    lab.refuses("bad_argument", "configure", board="second", console="http://example")
    lab.refuses("unknown_chip", "configure", board="second", chip="banana")
    assert file.read_bytes().decode() == saved


def test_a_password_given_for_its_variable_is_not_journalled(lab):
    lab.refuses("bad_argument", "configure", login_password_env="hunter 2!")
    logged = lab.timeline().text
    assert "configure" in logged and "hunter" not in logged
