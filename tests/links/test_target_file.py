"""A project that has a .target.toml."""

import socket
from urllib.parse import urlsplit

import pytest

from firmhand.config.loading import ProjectFiles
from firmhand.config.paths import find_project
from firmhand.model.errors import FirmhandError
from tests.support.labs import board_table
from tests.support.linux import linux_board

TARGET = """
[[dev_hosts]]
alias = "rack"
ip = "127.0.0.1"
user = "lab"

[[dev_hosts]]
alias = "desk"
ip = "::1"

[[dut]]
alias = "camera"
dev_host = "rack"
[dut.serial]
port = 7100
[dut.target]
login_user = "admin"
login_prompt = 'user name:\\s*$'
[dut.uboot]
interrupt_char = "ctrl_x"
interrupt_strategy = "prompt"
[dut.relay]
type = "usb-relay"
port = 7101
reset_ch = 3
maskrom_ch = 4
power_ch = 1
reset_time_ms = 4500
[dut.monitor]
hang_timeout = 25
max_archived_logs = 3
reference_log = "logs/good.log"
learner_stage_threshold = 0.6
learner_crash_threshold = 0.7
[dut.flash]
tool = "rkdeveloptool"
upload_dir = "/var/tmp"
full_image_cmd = "wl 0 {image}"
kernel_image_cmd = "wlx boot {image}"
loader_bin = "/opt/loader.bin"
loader_cmd = "db {loader}"

[[dut]]
alias = "router"
dev_host = "desk"
[dut.serial]
port = 7200
[dut.target]
login_prompt = ""
"""
EQUIVALENT = """
[boards.camera]
linux = true
console = "tcp://127.0.0.1:7100"
login_user = "admin"
login_prompt = 'user name:\\s*$'
interrupt_char = "\\u0018"
interrupt_strategy = "prompt"
hang_timeout_s = 25
kept_boots = 3
reference_log = "logs/good.log"
stage_threshold = 0.6
crash_threshold = 0.7
[boards.camera.switches]
reset = { relay = "tcp://127.0.0.1:7101", channel = 3, min_pulse_ms = 4500 }
maskrom = { relay = "tcp://127.0.0.1:7101", channel = 4, min_pulse_ms = 4500 }
power = { relay = "tcp://127.0.0.1:7101", channel = 1, min_pulse_ms = 4500, inverted = true }
[boards.camera.flash]
host = "127.0.0.1"
user = "lab"
tool = "rkdeveloptool"
upload_dir = "/var/tmp"
full_image_cmd = "wl 0 {image}"
kernel_image_cmd = "wlx boot {image}"
loader_bin = "/opt/loader.bin"
loader_cmd = "db {loader}"

[boards.router]
linux = true
console = "tcp://[::1]:7200"
"""
PASSWORD = "correct-horse"
WITH_PASSWORD = TARGET.replace('"admin"\n', f'"admin"\nlogin_pass = "{PASSWORD}"\n').replace(
    'user = "lab"', f'user = "lab"\npass = "{PASSWORD}"'
)


def files_with_the_password(lab):
    files = [path for path in lab.folder.rglob("*") if path.is_file()]
    return [path.name for path in files if PASSWORD.encode() in path.read_bytes()]


def boards(folder, target="", own=""):
    (folder / ".target.toml").write_bytes(target.encode())
    (folder / "firmhand.toml").write_text(own)
    return ProjectFiles.read(folder).parse().boards


@pytest.mark.parametrize(
    "text",
    [TARGET, "\ufeff" + TARGET.replace("\n", "\r\n"), TARGET.replace("= 7100", '= "7100"')],
    ids=["clean", "from Notepad", "quoted port"],
)
def test_each_key_has_its_equivalent(folder, text):
    assert boards(folder, target=text) == boards(folder, own=EQUIVALENT)


def test_it_is_found_from_a_folder_below(folder):
    (folder / ".target.toml").write_text(TARGET)
    (below := folder / "a" / "b").mkdir(parents=True)
    assert find_project(below) == folder


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("hang_timeout", "hang_timout", "Did you mean `hang_timeout`"),
        ("[dut.uboot]", "[dut.u-boot]", "Did you mean `uboot`"),
        ('dev_host = "rack"', 'dev_host = "rak"', "Did you mean `rack`"),
        ('dev_host = "rack"', "", "camera: `dev_host` must name just one"),
        ('"router"', '"camera"', "have the alias camera"),
        ("port = 7100", "port = 70000", "`dut.serial.port` must be a TCP port"),
        ("port = 7101", "", "`dut.relay.port` is required"),
        ("0.6", "6", "`dut.monitor.learner_stage_threshold` should be less"),
        ("user name:", "(", "`dut.target.login_prompt` is not a regular expression"),
        ('ip = "127.0.0.1"', 'ip = "-oOption"', "`dev_hosts.ip` must be a plain name"),
        (f'login_pass = "{PASSWORD}"', f"login_pass = {PASSWORD}", "not valid TOML"),
        (f'login_pass = "{PASSWORD}"', f'login_pass = ["{PASSWORD}"]', "`dut.target.login_pass`"),
    ],
)
def test_a_mistake_is_named_in_the_file_s_own_words(folder, old, new, message):
    with pytest.raises(FirmhandError) as caught:
        boards(folder, target=WITH_PASSWORD.replace(old, new))
    assert caught.value.seen.startswith(".target.toml: ")
    assert message in caught.value.seen
    assert PASSWORD not in str(caught.value)


def test_firmhand_toml_changes_only_what_it_names(folder):
    own = board_table(
        "camera",
        kept_boots=9,
        flash={"port": 2222},
        switches={"reset": {"relay": "/dev/ttyUSB7"}},
    )
    camera = boards(folder, WITH_PASSWORD, own)["camera"]
    assert (camera.kept_boots, camera.hang_timeout_s, camera.login_password) == (9, 25, PASSWORD)
    assert (camera.flash.port, camera.flash.tool) == (2222, "rkdeveloptool")
    assert (camera.switches["reset"].relay, camera.switches["power"].channel) == ("/dev/ttyUSB7", 1)


def test_configure_keeps_its_boards_and_its_password_goes_nowhere(lab):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = str(server.getsockname()[1])
        text = WITH_PASSWORD.replace("::1", "127.0.0.1").replace("7100", port).replace("7200", port)
        (lab.folder / ".target.toml").write_text(text)
        answers = [
            lab.configure(board="sensor", console="COM3"),
            lab.configure(board="camera", baud=1_500_000),
            lab.status(show="config"),
            lab.timeline(),
        ]
    assert list(lab.bench.boards) == ["camera", "router", "sensor"]
    camera = lab.bench.config.boards["camera"]
    assert (camera.baud, camera.login_user, camera.login_password) == (1_500_000, "admin", PASSWORD)
    assert "login_user = admin" in answers[2].text
    assert PASSWORD not in repr([answers, camera])
    assert files_with_the_password(lab) == [".target.toml"]


def test_a_board_is_reset_and_logged_in_to_by_this_file_alone(lab):
    with linux_board(password=PASSWORD, bootdelay=0) as board:
        (lab.folder / ".target.toml").write_text(f"""
            [[dev_hosts]]
            ip = "127.0.0.1"
            [[dut]]
            alias = "camera"
            serial.port = {urlsplit(board.console).port}
            target = {{ login_user = "root", login_pass = "{PASSWORD}" }}
            relay = {{ port = {urlsplit(board.relay).port}, reset_ch = 1, reset_time_ms = 50 }}
        """)
        lab.allowed = {"write"}
        assert lab.reset(method="relay").data["ok"]
        assert lab.run_command(command="whoami").data["output"] == "root\n"
        lab.disconnect()
    assert PASSWORD.encode() in board.typed
    assert files_with_the_password(lab) == [".target.toml"]
