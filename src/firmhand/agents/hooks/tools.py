"""The programs that open ports, and which of their arguments say what they open."""

import re
from collections.abc import Iterator

TERMINALS = {
    *("screen", "tio", "minicom", "picocom", "microcom", "cu", "stty", "socat", "plink", "putty"),
    *("miniterm", "pyserial-miniterm", "serial.tools.miniterm"),
    *("gtkterm", "cutecom", "kermit", "grabserial"),
}
SDK_TOOLS = {
    *("pio", "platformio", "arduino-cli", "idf.py", "esptool", "esptool.py", "espflash", "west"),
    *("mpremote", "ampy", "rshell", "avrdude", "stm32flash", "bossac"),
}
NETWORK_TOOLS = {"nc", "ncat", "netcat", "nc.openbsd", "nc.traditional", "telnet"}
_FILE_TOOLS = {
    *("cat", "head", "tail", "tee", "dd", "od", "xxd", "hexdump", "hd", "strings", "less", "more"),
    *("cut", "sort", "uniq", "nl", "wc", "pv", "cp"),
}
# With the short options that take a value. Their first operand is a pattern or a program.
_FILTERS = {
    **dict.fromkeys(("grep", "egrep", "fgrep"), "ABCDdefm"),
    **dict.fromkeys(("awk", "gawk", "mawk"), "FWfv"),
    "rg": "ABCEMTdefgjmrt",
    "sed": "efl",
}
RAW_TOOLS = {*TERMINALS, *SDK_TOOLS, *NETWORK_TOOLS, *_FILE_TOOLS, *_FILTERS}

_NETCAT_VALUES = "GIMOPTVWXcegimopqswx"
_TELNET_VALUES = "SXbekln"
_LONG_WITH_VALUE = re.compile(
    r"--(regexp|expression|file|max-count|(after-|before-)?context|wait|idle-timeout|source(-port)?)"
)
_GIVES_PATTERN = re.compile(r"-[a-zA-Z]*[ef]|-[ef].+|--(regexp|expression|file)(=.*)?")
_OPTION_BEFORE_PATH = re.compile(
    r"^(--[\w-]+=|-[a-z]*?[DFflp](?=.)|[io]f=|(file|g?open|port):)", re.I
)
_NAMES_A_PORT = re.compile(r"--(monitor-|upload-)?port(=.*)?|-p.*")
_TELNET_PORT = 23


def paths_opened(tool: str, arguments: list[str]) -> list[str]:
    """Among them may be options and their values, which name no port."""
    if tool in _FILTERS:
        operands = list(_operands(arguments, _FILTERS[tool]))
        return operands if any(map(_GIVES_PATTERN.fullmatch, arguments)) else operands[1:]
    if tool == "socat":
        arguments = [address.partition(",")[0] for address in arguments]
    return [_OPTION_BEFORE_PATH.sub("", word) for word in arguments if tool in RAW_TOOLS]


def dialled(tool: str, arguments: list[str]) -> tuple[str, int] | None:
    """The host and port that nc, telnet or `screen //telnet` connects to."""
    if tool == "screen":
        tool, arguments = "telnet", arguments[arguments.index("//telnet") + 1 :]
    if tool != "telnet" and any(re.fullmatch(r"-[a-z]*l[a-z]*|--listen", w) for w in arguments):
        return None
    match list(_operands(arguments, _TELNET_VALUES if tool == "telnet" else _NETCAT_VALUES)):
        case [*_, host, port] if port.isdecimal():
            return host, int(port)
        case [host] if tool == "telnet":
            return host, _TELNET_PORT
    return None


def picks_a_port(tool: str, arguments: list[str]) -> bool:
    """As `pio device monitor` and `idf.py monitor` do, when they are not given one."""
    if tool not in SDK_TOOLS or {"-h", "--help"} & {*arguments}:
        return False
    monitors = any(re.fullmatch(r"(-t|--target=|--)?monitor", word) for word in arguments)
    return monitors and not any(map(_NAMES_A_PORT.fullmatch, arguments))


def _operands(arguments: list[str], with_value: str) -> Iterator[str]:
    """Options may come anywhere, and in clusters such as -vw 2."""
    short = re.compile(f"-[^-{with_value}]*[{with_value}]")
    words = iter(arguments)
    for word in words:
        if word == "--":
            yield from words
        elif short.fullmatch(word) or _LONG_WITH_VALUE.fullmatch(word):
            next(words, None)
        elif not word.startswith("-"):
            yield word
