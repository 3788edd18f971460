"""Linker names as a programmer would write them."""

import re

from pycxxfilt import itanium_demangle, rust_demangle

MAX_MANGLED_LENGTH = 4096
# Compilers number function statics and their specialised copies of a function.
_COPY_SUFFIX = re.compile(r"(\.(constprop|isra|part|cold|lto_priv|llvm|localalias|\d+)){1,16}$")
_RUST_HASH = re.compile(r"::h[0-9a-f]{16}$")
_RUST_ESCAPE = re.compile(r"(?:(?<![^:])_)?\$(\w+?)\$")
_RUST_SIGNS = {
    "LT": "<",
    "GT": ">",
    "RF": "&",
    "BP": "*",
    "LP": "(",
    "RP": ")",
    "C": ",",
    "SP": "@",
}
_QUALIFIERS = re.compile(r"( const| volatile| &&?)+$")


def readable(linker_name: str) -> str:
    """Demangled, and without the parameter list or the compiler's suffixes."""
    name = _COPY_SUFFIX.sub("", linker_name)
    if not name.startswith(("_Z", "_R")) or len(name) > MAX_MANGLED_LENGTH:
        return name
    try:
        plain = (rust_demangle if name.startswith("_R") else itanium_demangle)(name) or name
    except ValueError:
        return name
    if _RUST_HASH.search(plain):
        return _RUST_ESCAPE.sub(_rust_sign, _RUST_HASH.sub("", plain)).replace("..", "::")
    return _without_parameters(_QUALIFIERS.sub("", plain))


def _rust_sign(escape: re.Match[str]) -> str:
    if re.fullmatch(r"u[0-9a-f]{2}", escape[1]):
        return chr(int(escape[1][1:], 16))
    return _RUST_SIGNS.get(escape[1], escape[0])


def _without_parameters(signature: str) -> str:
    depth = 0
    for index in reversed(range(len(signature))):
        depth += (signature[index] == ")") - (signature[index] == "(")
        if depth == 0:
            return signature[:index] if signature[index] == "(" else signature
    return signature
