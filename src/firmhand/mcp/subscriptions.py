"""Tell subscribers when a resource has changed, in both of the ways that MCP has."""

import contextlib
from typing import Any

import anyio
from mcp import MCPError, types
from mcp.server.context import ServerRequestContext
from mcp.server.session import ServerSession
from mcp.server.subscriptions import (
    InMemorySubscriptionBus,
    ListenHandler,
    ResourcesListChanged,
    ResourceUpdated,
)

from firmhand.config.paths import project_files
from firmhand.mcp.resources import Address, Changes, Resources, find

MAX_SUBSCRIPTIONS = 1024
_PAUSE_S = 0.02  # so a burst of edges is a few notifications
_RETRY_S = 1.0
_SEND_WAIT_S = 2.0  # a client that has stopped reading must not hold up the others
_EDIT_POLL_S = 1.0
_Context = ServerRequestContext[Any]


class Subscriptions:
    def __init__(self, resources: Resources) -> None:
        self._resources = resources
        self._bus = InMemorySubscriptionBus()  # for 2026-07-28, where a subscription is a request
        self._listen = ListenHandler(self._bus)
        self._sessions: dict[object, ServerSession] = {}  # for the handshake revisions
        self._wanted: dict[object, dict[str, Address]] = {}  # by connection or request, and URI
        self._seen: Changes = {}
        self._has_subscribers = anyio.Event()

    @property
    def _addresses(self) -> dict[str, Address]:
        return {uri: address for each in self._wanted.values() for uri, address in each.items()}

    async def _add(self, subscriber: object, uris: list[str]) -> None:
        """Before the subscription is acknowledged, so that no change after that is missed."""
        if sum(map(len, self._wanted.values())) + len(uris) > MAX_SUBSCRIPTIONS:
            raise MCPError(
                types.INVALID_PARAMS, f"There is room for {MAX_SUBSCRIPTIONS:,} subscriptions."
            )
        now = await self._resources.changes()
        addresses = {uri: find(uri, now) for uri in uris}
        for address in addresses.values():
            if now["instruments"].get(address.name, {}).get("kind") == "pin-monitor":
                await self._resources.monitor(address.name)
        if not self._addresses:
            self._seen = now
        self._wanted.setdefault(subscriber, {}).update(addresses)
        self._has_subscribers.set()

    def _forget(self, subscriber: object) -> None:
        self._wanted.pop(subscriber, None)
        self._sessions.pop(subscriber, None)

    async def subscribe(
        self, context: _Context, params: types.SubscribeRequestParams
    ) -> types.EmptyResult:
        # The SDK has no public way to learn that a session has ended, and its board may rest.
        connection = context.session._connection
        await self._add(connection, [params.uri])
        if connection not in self._sessions:
            self._sessions[connection] = context.session
            connection.exit_stack.callback(self._forget, connection)
        return types.EmptyResult()

    async def unsubscribe(
        self, context: _Context, params: types.UnsubscribeRequestParams
    ) -> types.EmptyResult:
        self._wanted.get(context.session._connection, {}).pop(params.uri, None)
        return types.EmptyResult()

    async def listen(
        self, context: _Context, params: types.SubscriptionsListenRequestParams
    ) -> types.SubscriptionsListenResult:
        request = object()
        try:
            if uris := params.notifications.resource_subscriptions:
                await self._add(request, uris)
            return await self._listen(context, params)
        finally:
            self._forget(request)

    async def tell_of_changes(self) -> None:
        while True:
            if not (addresses := self._addresses):
                self._has_subscribers = anyio.Event()
                await self._has_subscribers.wait()
                continue
            before = self._seen
            boards = sorted({each.name for each in addresses.values() if each.kind == "boards"})
            try:
                self._seen = now = await self._resources.changes(before["cursor"], boards)
            except MCPError:
                await anyio.sleep(_RETRY_S)
                continue
            for uri, address in self._addresses.items():
                kind, name = address.kind, address.name
                if name in now["changed"] or now[kind].get(name) != before[kind].get(name):
                    await self._tell(uri)
            await anyio.sleep(_RETRY_S if now["cursor"] is None else _PAUSE_S)

    async def _tell(self, uri: str) -> None:
        await self._bus.publish(ResourceUpdated(uri))
        for connection, session in list(self._sessions.items()):
            if uri in self._wanted.get(connection, ()):
                with anyio.move_on_after(_SEND_WAIT_S):
                    await session.send_resource_updated(uri)

    async def tell_of_edits(self) -> None:
        """An edit of the project file may have added or removed a resource."""
        seen = None
        while True:
            with contextlib.suppress(OSError):
                files = project_files(self._resources.project)
                before, seen = seen, [file.stat().st_mtime_ns for file in files]
                if before not in (None, seen):
                    await self._bus.publish(ResourcesListChanged())
            await anyio.sleep(_EDIT_POLL_S)
