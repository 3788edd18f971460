"""`init` adds to the clients' files, and keeps all else in them."""

import json
import tomllib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from firmhand.agents.setup import files as setup_files
from firmhand.config.clients import CLIENTS
from firmhand.config.jsonc import parse_jsonc, rewritten
from tests.support.firmware_folders import contents, lay_out
from tests.support.front_ends import FIRMHAND

EVERY = ("--client", ",".join(CLIENTS))
MCU = '[boards.a]\nchip = "cortex_m"\n'
SCOPE = '[instruments.scope]\nkind = "scpi"\naddress = "tcp://127.0.0.1:1"\n'
LOCAL = ".claude/settings.local.json"


def words(folder, name):
    return CLIENTS[name].words(CLIENTS[name].entry(folder))


def only_gained(before, after):
    rest = iter(after)
    return all(each in rest for each in before)


@pytest.mark.parametrize(
    ("name", "file", "text"),
    [
        (
            "vscode",
            ".vscode/mcp.json",
            '\ufeff// 我的\r\n{\r\n\t"servers": {\r\n\t\t"a": {"url": "x://y/*z*/",}, '
            '// "b": {},\r\n'
            '\t\t/* "firmhand": 1 */\r\n\t},\r\n\t"inputs": [],\r\n}',
        ),
        ("vscode", ".vscode/mcp.json", "// nothing yet"),
        ("cursor", ".cursor/mcp.json", '{"mcpServers":{"a":{"command":"\\u00e9"}},"n":1.50}'),
        ("claude", ".mcp.json", '{\r\n  "mcpServers": { // none\n  }\r\n}\n'),
        ("opencode", "opencode.jsonc", '{\n  "model": "m" // last\n}\n'),
        ("codex", ".codex/config.toml", "\ufeff# top\r\n[mcp_servers.a]\r\ncommand = 'a' # x\r\n"),
        ("codex", ".codex/config.toml", "[mcp_servers.a]\nurl = 'x'\n[tui]\n[mcp_servers.b]\nx=1"),
        ("codex", ".codex/config.toml", "mcp_servers = { a = { command = 'a' } }\n"),
    ],
)
def test_a_file_only_gains_our_entry(init, folder, name, file, text):
    lay_out(folder, {file: text, "firmhand.toml": MCU})
    client = CLIENTS[name]
    before = client.read(folder)
    init("--client", name)
    assert words(folder, name) == [FIRMHAND, "mcp", "--project", str(folder), "--tools", "mcu"]
    after, saved = client.read(folder), (folder / file).read_bytes()
    del after[client.key]["firmhand"]
    assert after == {client.key: {}, **before}
    assert only_gained(text.encode(), saved)
    if text.count("\n") == text.count("\r\n") > 0:
        assert saved.count(b"\n") == saved.count(b"\r\n")
    init("--client", name)
    assert (folder / file).read_bytes() == saved


def test_the_users_changes_to_our_entry_stay_while_its_paths_are_renewed(init, folder):
    toml = (
        '[mcp_servers.firmhand]\ncommand = "/gone/firmhand"  # mine\nargs = [\n  "mcp",\n'
        '  "--allow", "write", # for CI\n  "--project=/gone",\n  "--tools", "linux",\n]\n'
        '[mcp_servers.firmhand.env]\nA = "b"\n'
    )
    entry = {"command": "firmhand", "args": ["--allow", "write", "mcp"], "env": {"A": "b"}}
    remote = '{"servers": {"firmhand": {"command": "ssh", "args": ["lab", "firmhand", "mcp"]}}}'
    files = {".codex/config.toml": toml, ".vscode/mcp.json": remote, "firmhand.toml": MCU}
    lay_out(folder, {**files, ".mcp.json": json.dumps({"mcpServers": {"firmhand": entry}})})
    assert "Codex keeps your choice of tools" in init()
    renewed = toml.replace("/gone/firmhand", FIRMHAND).replace("/gone", str(folder))
    saved = (folder / ".codex/config.toml").read_text()
    assert only_gained(renewed, saved) and "FIRMHAND_HOME" in saved
    assert tomllib.loads(saved)["mcp_servers"]["firmhand"]["env"] == {"A": "b"}
    assert words(folder, "claude")[:4] == [FIRMHAND, "--allow", "write", "mcp"]
    assert CLIENTS["claude"].entry(folder)["env"] == {"A": "b"}
    assert (folder / ".vscode/mcp.json").read_text() == remote


def test_the_tools_follow_the_bench_until_the_user_chooses(init, folder):
    lay_out(folder, {"firmhand.toml": MCU})
    init("--client", "cursor", "--client", "Claude")
    lay_out(folder, {"firmhand.toml": MCU + SCOPE})
    assert "Cursor, with 40 tools" in init()
    assert words(folder, "claude")[-1] == "mcu,instruments"
    init("--client", "claude", "--tools", "instruments")
    init()
    assert words(folder, "claude")[-1] == "instruments"


@pytest.mark.parametrize(
    ("file", "text", "cause"),
    [
        ("opencode.json", '{\n"mcp": {\n"a" 1}}', "line 3"),
        ("opencode.json", '{"mcp": {,}}', "not valid JSON"),
        ("opencode.json", "{} /* never closed", "not valid JSON"),
        ("opencode.json", "[" * 100_000, "nested too deeply"),
        ("opencode.json", '{"mcp": []}', "servers by name"),
        (".cursor/mcp.json", "[]", "one JSON object"),
        (".codex/config.toml", "[mcp_servers", "not valid TOML"),
        (LOCAL, '{"hooks": {"PreToolUse": {}}}', "a list for each event"),
        ("firmhand.toml", "chip = 1", "[boards.main]"),
        (".agents", "a file, where a folder is needed", "cannot be read or written"),
    ],
    ids=lambda value: value[:20],
)
def test_one_bad_file_leaves_all_as_they_were(init, folder, file, text, cause):
    lay_out(folder, {".mcp.json": "{}", file: text})
    before = contents(folder)
    said = init(*EVERY, status=1)
    assert cause in said and "Nothing was changed" in said
    assert contents(folder) == before


@pytest.mark.parametrize("mode", [0o600, 0o666])
def test_a_linked_private_or_shared_file_stays_so(init, folder, tmp_path, mode):
    (real := tmp_path / "shared.json").write_text("{}")
    real.chmod(mode)
    (folder / ".mcp.json").symlink_to(real)
    init("--client", "claude")
    assert "firmhand" in real.read_text() and real.stat().st_mode & 0o777 == mode


def test_two_clients_that_share_a_file_do_not_undo_each_other(init, folder):
    (shared := folder / ".mcp.json").write_text("{}")
    (folder / ".vscode").mkdir()
    (folder / ".vscode" / "mcp.json").symlink_to(shared)
    assert "one client at a time" in init("--client", "claude,vscode", status=1)
    assert shared.read_text() == "{}"
    init("--client", "claude")
    init("--client", "vscode")
    init()
    assert json.loads(shared.read_text()).keys() == {"mcpServers", "servers"}


def test_an_entry_keeps_its_inner_project_and_its_grant_is_pointed_out(init, folder):
    (folder / "app").mkdir()
    entry = {"command": "firmhand", "args": ["mcp", "--project", "app", "--allow", "flash"]}
    (folder / ".mcp.json").write_text(json.dumps({"mcpServers": {"firmhand": entry}}))
    assert ".mcp.json has `--allow flash`" in init()
    words = json.loads((folder / ".mcp.json").read_text())["mcpServers"]["firmhand"]["args"]
    assert words[:5] == ["mcp", "--project", str(folder / "app"), "--allow", "flash"]


def test_hooks_join_the_users_own_once_and_follow_the_executable(init, folder):
    theirs = {"matcher": "Bash", "hooks": [{"type": "command", "command": "lint hook"}]}
    old = {"hooks": [{"type": "command", "command": "'/old place/firmhand' hook", "timeout": 3}]}
    lay_out(folder, {LOCAL: json.dumps({"hooks": {"PreToolUse": [theirs], "SessionStart": [old]}})})
    init("--client", "claude")
    init()
    settings = json.loads((folder / LOCAL).read_text())
    first, ours = settings["hooks"]["PreToolUse"]
    assert first == theirs and ours["hooks"][0]["command"] == f"{FIRMHAND} hook"
    old["hooks"][0]["command"] = f"{FIRMHAND} hook"
    assert settings["hooks"]["SessionStart"] == [old]
    assert settings["statusLine"]["command"] == f"{FIRMHAND} statusline"


@pytest.mark.parametrize("file", [LOCAL, ".claude/settings.json", "../claude/settings.json"])
def test_no_status_line_of_the_users_is_hidden(init, folder, file):
    line = {"type": "command", "command": "git branch; firmhand statusline"}
    lay_out(folder, {file: json.dumps({"statusLine": line})})
    assert "Your own status line stays" in init("--client", "claude")
    assert json.loads((folder / LOCAL).read_text()).get("statusLine", line) == line


def test_an_older_skill_is_renewed_and_an_edited_one_kept(init, folder, tmp_path, monkeypatch):
    edited, plain = (folder / each / "skills/firmhand/SKILL.md" for each in (".claude", ".agents"))
    init()
    assert edited.read_text() == plain.read_text() and "name: firmhand" in plain.read_text()
    edited.write_text("mine")
    lay_out(tmp_path, {"skill/SKILL.md": "newer"})
    monkeypatch.setattr(setup_files, "files", lambda package: tmp_path)
    init()
    assert (edited.read_text(), plain.read_text()) == ("mine", "newer")


TEXT = st.text('a/*",]} \\\n固', max_size=5)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(0, 1) | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("abc"), inner),
    max_leaves=8,
)
OBJECTS = st.dictionaries(st.sampled_from("abc"), VALUES)


@given(OBJECTS, OBJECTS, st.sampled_from(["", "\n", ' // "x",\n', " /* ] */", "/**/\n"]))
def test_any_change_to_any_document_reads_back(old, new, between):
    text = json.dumps(old, indent=1).replace("\n", between) + "// end"
    assert parse_jsonc(text, Path()) == old and rewritten(text, old) == text
    changed = rewritten(text, new)
    assert json.dumps(parse_jsonc(changed, Path()), sort_keys=True) == json.dumps(
        new, sort_keys=True
    )
    assert changed.endswith("// end")
