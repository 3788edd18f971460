"""Boards, their boot logs and instruments as MCP resources."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar
from urllib.parse import quote, unquote

import anyio.to_thread
from mcp import MCPError, types
from mcp.server.context import ServerRequestContext

from firmhand.client import Answer, Client, FirmhandError
from firmhand.config.paths import project_files
from firmhand.mcp.limit import fitted

_TEXT = "text/plain"
_URI = re.compile(
    r"firmhand://(?:instruments/(?P<instrument>[^/]+)"
    r"|boards/(?P<board>[^/]+)(?:/boots/(?P<boot>-?[0-9]{1,9}))?)"
)
_TEMPLATES = {
    "board": ("boards/{board}", "A board's state, and its latest crashes, resets and stops."),
    "boot": (
        "boards/{board}/boots/{number}",
        "The console log of one boot: 0 is the latest, -1 the one before, and 3 is boot 3.",
    ),
    "instrument": ("instruments/{instrument}", "An instrument's latest edges and readings."),
}
_IDLE = "Nothing has been logged yet: `read_instrument`, `monitor` or `capture` measures with it."
_Context = ServerRequestContext[Any]
_Value = TypeVar("_Value")
Changes = dict[str, Any]  # the daemon's answer to `rpc.changes`


@dataclass(frozen=True)
class Address:
    kind: str  # "boards" or "instruments"
    name: str
    boot: int | None = None

    @property
    def uri(self) -> str:
        boot = "" if self.boot is None else f"/boots/{self.boot}"
        return f"firmhand://{self.kind}/{quote(self.name, safe='')}{boot}"


def find(uri: str, changes: Changes) -> Address:
    if found := _URI.fullmatch(uri):
        kind = "boards" if found["board"] else "instruments"
        name = unquote(found["board"] or found["instrument"])
        if name in changes[kind]:
            return Address(kind, name, int(found["boot"]) if found["boot"] else None)
    why = changes.get("problem") or "`resources/list` has those of firmhand.toml."
    raise MCPError(types.INVALID_PARAMS, f"There is no resource {uri[:200]!r}. {why}")


async def _on_a_thread(work: Callable[[], _Value]) -> _Value:
    try:
        return await anyio.to_thread.run_sync(work, abandon_on_cancel=True)
    except FirmhandError as error:
        code = types.INVALID_PARAMS if error.code == "no_such_boot" else types.INTERNAL_ERROR
        raise MCPError(code, str(error)) from None


class Resources:
    def __init__(self, client: Client) -> None:
        """`client` is no agent's, since its calls would use up that agent's news."""
        self._client = client
        self.project = client.project

    async def changes(self, since: int | None = None, watch: Sequence[str] = ()) -> Changes:
        # Clients list resources as they start, which must not start a daemon in just any folder.
        if not project_files(self.project):
            return {"cursor": None, "boards": {}, "instruments": {}, "changed": []}
        params = {"since": since, "watch": watch}
        changes: Changes = await _on_a_thread(lambda: self._client.request("rpc.changes", params))
        return changes

    async def monitor(self, instrument: str) -> None:
        await _on_a_thread(lambda: self._client.call("monitor", source=instrument))

    async def list(
        self, context: _Context, params: types.PaginatedRequestParams | None
    ) -> types.ListResourcesResult:
        changes, listed = await self.changes(), []
        for name, board in changes["boards"].items():
            listed.append((Address("boards", name), name, "This board's state and its changes."))
            if board["has_console"]:
                about = "The console log of this board's latest boot."
                listed.append((Address("boards", name, 0), f"{name} boot log", about))
        for name, instrument in changes["instruments"].items():
            about = f"The latest edges and readings of this instrument ({instrument['kind']})."
            listed.append((Address("instruments", name), name, about))
        return types.ListResourcesResult(
            resources=[
                types.Resource(uri=address.uri, name=name, description=about, mime_type=_TEXT)
                for address, name, about in listed
            ]
        )

    async def templates(
        self, context: _Context, params: types.PaginatedRequestParams | None
    ) -> types.ListResourceTemplatesResult:
        return types.ListResourceTemplatesResult(
            resource_templates=[
                types.ResourceTemplate(
                    name=name, uri_template=f"firmhand://{path}", description=about, mime_type=_TEXT
                )
                for name, (path, about) in _TEMPLATES.items()
            ]
        )

    async def read(
        self, context: _Context, params: types.ReadResourceRequestParams
    ) -> types.ReadResourceResult:
        changes = await self.changes()
        address = find(params.uri, changes)
        text = await _on_a_thread(lambda: self._text_of(address, changes))
        contents = types.TextResourceContents(uri=params.uri, mime_type=_TEXT, text=text)
        return types.ReadResourceResult(contents=[contents])

    def _text_of(self, address: Address, changes: Changes) -> str:
        if address.kind == "instruments":
            logged = self._client.call("timeline", sources=[address.name])
            state = changes["instruments"][address.name]["state"]
            answer = Answer(f"{state}\n{logged.text if logged.data['events'] else _IDLE}", {})
        else:
            params = {"board": address.name, "boot": address.boot}
            answer = Answer(self._client.request("rpc.board_text", params), {})
        return fitted(answer, self.project, as_json=False).text
