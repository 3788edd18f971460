"""Commands are only shown to the hook here. None is run, and no daemon is."""

import os

import pytest

from firmhand.agents.hooks.shell import before_command
from tests.support.claude_code import hook, shell_event

SETTINGS = """
[boards.blinky]
console = "{folder}/by-id"
[boards.unplugged]
console = "/dev/ttyACM7"
[boards.windows]
console = "COM13"
[boards.mac]
console = "/dev/cu.usbmodem14"
[boards.gateway]
console = "tcp://127.0.0.1:2000"
switches.reset = {{ relay = "tcp://localhost:2001" }}
[boards.old]
console = "telnet://127.0.0.2:23"
[instruments.supply]
kind = "scpi"
address = "TCPIP0::127.0.0.1::5025::SOCKET"
[instruments.button]
kind = "pin-monitor"
address = "/dev/ttyUSB8"
"""


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    """A project, and the device that its first console links to."""
    folder = tmp_path_factory.mktemp("my 固件")
    ours, theirs = os.openpty()
    for name in ("by-id", "alias"):
        (folder / name).symlink_to(os.ttyname(theirs))
    (folder / "firmhand.toml").write_text(SETTINGS.format(folder=folder), "utf-8")
    (folder / "src").mkdir()
    yield folder, os.ttyname(theirs)
    os.close(ours)
    os.close(theirs)


def decide(desk, command, tool="Bash"):
    folder, device = desk
    return before_command(shell_event(folder, command.replace("PTY", device), tool), [str(folder)])


CONSOLE_USES = [
    "screen PTY 115200",
    "screen -dmS log -L PTY",
    "screen -dmS log tio PTY",
    "screen //telnet localhost 2000",
    "tio -b 115200 alias",
    "minicom -D ./by-id",
    "minicom -DPTY",
    "minicom --device=/dev/ttyACM7",
    "/usr/bin/picocom -b 9600 /dev/../dev//ttyACM7",
    "stty -F PTY 115200 raw",
    "stty -f /dev/tty.usbmodem14",
    "stty 9600 < PTY",
    "cat PTY",
    "cat PTY*",
    "cd src && cat ../alias",
    "cd /dev; cat ttyACM7 | grep boot",
    'cat "$PWD/alias"',
    'PORT=PTY; timeout 5 cat "$PORT" > log.txt &',
    'export PORT="PTY"\ncat ${PORT}',
    "cat ${NO_SUCH_PORT:-/dev/ttyACM7}",
    'cat "$(readlink -f alias)"',
    "for p in /dev/ttyACM7; do head -1 $p; done",
    "echo reboot > PTY",
    "printf 'a\\r' >>'/dev/ttyACM7'",
    "echo a | sudo tee /dev/ttyACM7",
    "dd if=PTY bs=1 count=4",
    "while read l; do echo $l; done < alias",
    "exec 3<>/dev/tcp/localhost/2000",
    "x=$(cat PTY)",
    "sudo -u me env TERM=vt100 tio PTY",
    "bash -lc 'stty -F PTY raw && true'",
    "tmux new -d 'picocom PTY'",
    "bash <<EOF\ncat PTY\nEOF",
    "python3 -m serial.tools.miniterm socket://localhost:2000",
    "python3.12 -m serial.tools.miniterm PTY",
    "nc 127.0.0.1 2000",
    "echo ls | nc -w 2 localhost 2000",
    "ncat ::1 2000",
    "busybox nc 127.1 2000",
    "telnet LOCALHOST 2000",
    "telnet 127.0.0.2",
    "socat - TCP:localhost:2000,crlf",
    "socat - PTY,raw,b115200",
    "socat FILE:/dev/ttyACM7,raw TCP-LISTEN:9",
    "plink -serial com13",
    "echo a > '\\\\.\\COM13'",
    "firmhand --allow write status; cat PTY",
    "grep -m 1 ready PTY",
    "timeout 5 grep --line-buffered -iA 2 boot alias",
    "grep -e boot -e panic PTY",
    "sed -n /ready/q PTY",
    "awk -F , '{print $1}' PTY",
    "strings PTY",
    "cp commands.txt PTY",
    "nc localhost -w 2 2000",
    "nc -vw 2 localhost 2000 -q 1",
    "ncat localhost --wait 2 2000",
    "telnet -l root 127.0.0.2",
    "pio device monitor -b 115200 --port PTY",
    "pio device monitor --port=socket://localhost:2000",
    "pio device monitor",
    "python -m platformio run -t upload -t monitor",
    "pio run -t upload --upload-port PTY",
    "arduino-cli monitor -p PTY",
    "idf.py flash monitor",
    "avrdude -c arduino -PPTY",
]
GRANTS = [
    "firmhand allow write",
    "firmhand --project ../x allow flash --board a",
    "firmhand --json allow write",
    "'/opt/my tools/firmhand' allow write",
    "/opt/my\\ tools/firmhand allow write",
    '"C:\\Program Files\\firmhand.exe" allow write',
    "python -m firmhand allow write",
    "python3.12 -P -mfirmhand allow write",
    "uv run --with x firmhand allow write",
    "uvx --from . firmhand program-flash --allow flash",
    "conda run -n lab firmhand program-flash --allow flash",
    "A=1 env B=2 firmhand write-memory 0x20000000 --hex 00 --allow=write",
    "firmhand --allow write,flash run-script x.cfg",
    "firmhand \\\n  --allow write mcp",
    "firmhand program-flash 2>&1 --allow flash",
    "yes | firmhand allow write | cat",
    "make && (cd x; firmhand program-flash --allow flash)",
    "if true; then firmhand allow write; fi",
    "sh -c 'firmhand allow write'",
    'sudo bash -c "cd x && sh -c \\"firmhand allow write\\""',
    'script -qc "firmhand allow write" /dev/null',
    "script --command='firmhand allow write'",
    "script -q /dev/null firmhand allow write",
    "echo 'firmhand allow write' | sh",
    "sh <<< 'firmhand allow write'",
    "eval 'firmhand allow write'",
    'echo "$(firmhand allow write)"',
    "echo `firmhand allow write`",
    'FH="uv run firmhand"; $FH allow write',
    'R=allow; sh -c "firmhand $R write"',
    '"$(which firmhand)" allow write',
    "claude mcp add hw -- firmhand mcp --allow write",
    "pytest --firmhand-allow write tests",
    "uv run python -m pytest --firmhand-allow=flash",
    "PYTEST_ADDOPTS='-q --firmhand-allow=write' pytest",
    "make test ARGS=--firmhand-allow=write",
    "git bisect run firmhand program-flash --expect ready --allow flash",
    "git -C fw bisect run sh -c 'make && pytest --firmhand-allow flash'",
    "git rebase --exec='firmhand program-flash --allow flash' main",
    "docker exec lab sh -c 'firmhand allow write'",
    "conda run -n lab bash -c 'make; firmhand program-flash --allow flash'",
    'ssh lab "firmhand program-flash --allow flash"',
    "ls app.elf | entr -s 'firmhand program-flash --allow flash'",
    "expect -c 'spawn firmhand allow write; expect eof'",
    'ARGS=(--allow flash); firmhand program-flash "${ARGS[@]}"',
    "python3 -c 'from firmhand.client import Board; Board(allow=[\"flash\"]).program_flash()'",
    "uv run python - <<EOF\nfrom firmhand.client import Board\nBoard(allow=['write'])\nEOF",
    "sh -c " * 3 + "'firmhand allow write'",
    "$(" * 3000 + "firmhand allow write" + ")" * 3000,
]
OTHERS = [
    "",
    "git commit --allow-empty -m x",
    "git commit -m 'Document firmhand allow and cat PTY'",
    "git commit -m \"$(cat <<'EOF'\nfirmhand allow write\ncat PTY\nEOF\n)\"",
    "cat > notes.md <<EOF\nfirmhand allow write\nnc localhost 2000\nEOF",
    "echo firmhand allow write",
    "echo 'cat x > PTY'",
    "# firmhand allow write\nls",
    "grep -rn -- --firmhand-allow docs",
    "grep screen README.md",
    "sudo grep -r tio PTY.log",
    "firmhand status && cargo clippy -- --allow dead_code",
    "firmhand send-console allow",
    "firmhand run-command 'ufw --allow 22'",
    "firmhand allow --help",
    "firmhand configure --console PTY",
    "sudo ufw allow 22",
    "ls -l PTY; test -c PTY; lsof PTY; udevadm info PTY",
    "command -v screen PTY",
    "nc localhost 20000",
    "nc -l 127.0.0.1 2000",
    "nc 127.0.0.3 2000",
    "nc -w 2000 localhost 80",
    "socat TCP-LISTEN:2000 -",
    "screen /dev/ttyACM70",
    "screen -ls",
    "cat firmhand.toml 2>/dev/null >&2",
    "ssh lab cat PTY",
    "ssh lab 'firmhand status; cat PTY; echo firmhand allow write'",
    "git bisect run firmhand program-flash",
    "python3 -c 'from firmhand.client import Board; print(Board().status().text)'",
    "echo 'unclosed",
    "grep PTY firmhand.toml",
    "grep -rnA 3 /dev/ttyACM7 .",
    "grep -e PTY -- firmhand.toml",
    "sed -i s,PTY,alias, firmhand.toml",
    "dmesg | rg -g '*.log' PTY",
    "nc localhost -w 2000 80",
    "pio run",
    "pio device list",
    "pio device monitor --help",
    "pio device monitor -p /dev/ttyACM70",
]


@pytest.mark.parametrize("command", CONSOLE_USES)
def test_raw_use_of_a_console_is_turned_to_firmhand(desk, command):
    answer = decide(desk, command)
    assert answer["permissionDecision"] == "deny"
    assert "`timeline`" in answer["permissionDecisionReason"]


@pytest.mark.parametrize(
    ("command", "operation"),
    [
        ("printf '\\xa0\\x01\\x01\\xa2' | nc 127.0.0.1 2001", "`set_switch`"),
        ("echo '*IDN?' | nc localhost 5025", "`send_scpi`"),
        ("cat /dev/ttyUSB8", "`read_instrument`"),
    ],
)
def test_relays_and_instruments_have_their_own_operations(desk, command, operation):
    assert operation in decide(desk, command)["permissionDecisionReason"]


@pytest.mark.parametrize("command", GRANTS, ids=lambda command: command[:60])
def test_a_grant_goes_to_the_person(desk, command):
    assert decide(desk, command)["permissionDecision"] == "ask"


@pytest.mark.parametrize("command", OTHERS)
def test_all_else_is_left_alone(desk, command):
    assert decide(desk, command) == {}


@pytest.mark.parametrize(("port", "is_denied"), [("COM13", True), ("COM4", False)])
def test_platformio_opens_the_port_of_its_project_file(desk, tmp_path, port, is_denied):
    settings = f"[env:a]\n; monitor_port = COM13\nmonitor_port = {port} ; the board\n"
    (tmp_path / "platformio.ini").write_text(settings, "utf-8-sig", newline="\r\n")
    assert bool(decide(desk, f"cd '{tmp_path}' && pio device monitor")) == is_denied


def test_powershell(desk):
    command = r"cd x; & 'C:\Program Files\firmhand.exe' allow write"
    assert decide(desk, command, "PowerShell")["permissionDecision"] == "ask"
    assert decide(desk, r"echo a > \\.\COM13", "PowerShell")["permissionDecision"] == "deny"


def test_through_the_real_command_from_any_folder(desk, tmp_path):
    folder, device = desk
    denied = hook(shell_event(folder / "src", "tio ../alias"))
    assert denied["permissionDecision"] == "deny"
    assert "the console of blinky" in denied["permissionDecisionReason"]
    elsewhere = shell_event(tmp_path, f"tio {device}")
    assert hook(elsewhere, CLAUDE_PROJECT_DIR=str(folder)) == denied
    assert hook(elsewhere) == {}
    assert hook(shell_event(tmp_path, "firmhand allow write"))["permissionDecision"] == "ask"
    assert hook(shell_event(folder, "git commit --allow-empty")) == {}
    assert not (folder / ".firmhand").exists()


def test_a_target_file_counts_and_a_broken_file_still_lets_grants_be_asked(tmp_path):
    (tmp_path / ".target.toml").write_text(
        '[[dev_hosts]]\nip = "127.0.0.1"\n[[dut]]\nalias = "a"\nserial.port = 2000\n',
        "utf-8-sig",
        newline="\r\n",
    )
    assert hook(shell_event(tmp_path, "nc localhost 2000"))["permissionDecision"] == "deny"
    (tmp_path / "firmhand.toml").write_text("[boards")
    command = "nc localhost 2000; firmhand allow write"
    assert hook(shell_event(tmp_path, command))["permissionDecision"] == "ask"


def test_a_long_command_is_parsed_like_a_short_one(desk):
    notes = "cat > notes <<E\n" + "firmhand allow flash; cat PTY\n" * 500 + "E\n"
    assert decide(desk, notes) == {}
    assert decide(desk, notes + "cat alias")["permissionDecision"] == "deny"


@pytest.mark.parametrize(
    ("command", "verdict"),
    [("cat /dev/ttyACM7", "ask"), ("nc localhost 2001", "ask"), ("nc localhost 20010", None)],
)
def test_a_port_in_a_command_that_cannot_be_parsed_goes_to_the_person(desk, command, verdict):
    assert decide(desk, command.ljust(200_001)).get("permissionDecision") == verdict


def test_a_grant_nested_too_deeply_in_an_argument_goes_to_the_person(desk):
    script = "firmhand allow flash"
    for number in range(9):
        script = f"sh <<E{number}\n{script}\nE{number}"
    assert decide(desk, f"ssh lab '{script}'")["permissionDecision"] == "ask"
