"""The simple commands in a shell script, as far as they can be told without running it."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

_NAMES_ITS_ARGUMENT = {"which", "command", "readlink", "realpath", "echo", "ls"}
_EXPANSIONS = ("simple_expansion", "expansion")
_MAX_WORD = 4096  # of a variable, which a script can double again and again


@dataclass
class Command:
    words: list[str]
    folder: str
    redirections: list[str] = field(default_factory=list)
    settings: list[str] = field(default_factory=list)  # the values of NAME=VALUE
    input: list[str] = field(default_factory=list)  # here-documents, and what is echoed into it


def program_name(word: str) -> str:
    name = re.split(r"[/\\]", word)[-1].lower().removesuffix(".exe")
    return "python" if re.fullmatch(r"python[\d.]+", name) else name


class Script:
    def __init__(self, folder: str) -> None:
        self._parser = Parser(Language(tree_sitter_bash.language()))
        self._variables = {**os.environ, "PWD": folder}
        self._folder = folder

    def commands(self, text: str) -> list[Command]:
        """In order. Assignments and `cd` hold from there on, also for the next text."""
        found: list[Command] = []
        self._walk(self._parser.parse(text.encode(errors="replace")).root_node, found)
        return found

    def _walk(self, node: Node, found: list[Command]) -> None:
        if node.type == "for_statement" and (name := node.child_by_field_name("variable")):
            values = node.children_by_field_name("value")
            self._variables[_text(name)] = " ".join(map(self._value, values))[:_MAX_WORD]
        for child in node.named_children:
            self._walk(child, found)
        if node.type == "variable_assignment":
            value = "".join(map(self._value, node.children_by_field_name("value")))
            self._variables[_text(node.children[0])] = value[:_MAX_WORD]
            found.append(Command([], self._folder, settings=[value]))
        elif node.type == "command":
            found.append(self._command(node, found))
        elif node.type == "file_redirect":
            target, *more = [*map(self._value, node.children_by_field_name("destination"))] or [""]
            if more and (owner := next((each for each in reversed(found) if each.words), None)):
                owner.words += more  # the grammar takes the words after a redirection for its own
            found.append(Command([], self._folder, redirections=[target]))
        elif node.type == "heredoc_redirect":
            body = [_text(each) for each in node.children if each.type == "heredoc_body"]
            if owner := next((each for each in reversed(found) if each.words), None):
                owner.input += body

    def _command(self, node: Node, before: list[Command]) -> Command:
        command = Command(list(self._words(node)), self._folder)
        here = [each for each in node.children if each.type == "herestring_redirect"]
        command.input = [self._value(each.children[-1]) for each in here]
        if node.prev_sibling and node.prev_sibling.type == "|" and before:
            source = before[-1]
            if source.words[:1] in (["echo"], ["printf"]):
                command.input.append(" ".join(source.words[1:]).replace("\\n", "\n"))
        if command.words[:1] in (["cd"], ["pushd"]) and command.words[1:]:
            self._folder = os.path.join(self._folder, os.path.expanduser(command.words[-1]))  # noqa: PTH111, PTH118
            self._variables["PWD"] = self._folder
        return command

    def _words(self, command: Node) -> Iterator[str]:
        names = [each.children[0] for each in command.children_by_field_name("name")]
        for node in [*names, *command.children_by_field_name("argument")]:
            value = self._value(node)
            is_split = node.type in _EXPANSIONS or _text(node).endswith('[@]}"')
            yield from value.split() if is_split else [value]

    def _value(self, node: Node) -> str:
        text = _text(node)
        match node.type:
            case "word":
                return re.sub(r"\\(.)", r"\1", text)
            case "raw_string":
                return text[1:-1]
            case "ansi_c_string":
                return text[2:-1].replace("\\n", "\n")
            case "concatenation":
                return "".join(map(self._value, node.children))
            case "array":
                return " ".join(map(self._value, node.named_children))
            case "string":
                return self._in_quotes(node)
            case "simple_expansion" | "expansion" if node.named_children:
                name, *default = node.named_children
                value = self._variables.get(_text(name).removesuffix("[@]"))
                return value or "".join(map(self._value, default)) or text
            case "command_substitution" if node.named_children:
                words = list(self._words(node.named_children[0]))
                return words[-1] if words and words[0] in _NAMES_ITS_ARGUMENT else "?"
        return text

    def _in_quotes(self, node: Node) -> str:
        source, parts, at = node.text or b"", [], 1
        for child in node.named_children:
            if child.type != "string_content":
                # The grammar counts the blanks before an expansion as a part of it.
                start = child.end_byte - len((child.text or b"").lstrip()) - node.start_byte
                parts += [_unescaped(source[at:start]), self._value(child)]
                at = child.end_byte - node.start_byte
        return "".join([*parts, _unescaped(source[at:-1])])


def _unescaped(quoted: bytes) -> str:
    return re.sub(r'\\([$`"\\])', r"\1", quoted.decode(errors="replace"))


def _text(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")
