"""Put the policy's questions to the user, in both of the ways that MCP has."""

from typing import Any

from mcp import MCPError, types
from mcp.server.context import ServerRequestContext
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from firmhand.client import Question
from firmhand.client.client import declined

_KEY = "permission"
_NO_FIELDS: dict[str, Any] = {"type": "object", "properties": {}}  # accepting is the answer


def can_ask(context: ServerRequestContext[Any]) -> bool:
    capabilities = context.session.client_capabilities
    elicitation = capabilities.elicitation if capabilities else None
    return elicitation is not None and (elicitation.form is not None or elicitation.url is None)


def asks_by_result(context: ServerRequestContext[Any]) -> bool:
    """From 2026-07-28 on, the client gets the question as a result, and calls again."""
    return context.protocol_version in MODERN_PROTOCOL_VERSIONS


def as_result(question: Question) -> types.InputRequiredResult:
    form = types.ElicitRequestFormParams(message=question.text, requested_schema=_NO_FIELDS)
    return types.InputRequiredResult(
        input_requests={_KEY: types.ElicitRequest(params=form)}, request_state=question.token
    )


def answer_in(params: types.CallToolRequestParams) -> str | None:
    """The token of a question that this call says yes to."""
    response = (params.input_responses or {}).get(_KEY)
    if response is None:
        return None
    _require_yes(response)
    return params.request_state


async def ask(context: ServerRequestContext[Any], question: Question) -> str:
    try:
        response = await context.session.elicit_form(question.text, _NO_FIELDS, context.request_id)
    except MCPError:
        raise question from None
    _require_yes(response)
    return question.token


def _require_yes(response: object) -> None:
    if not isinstance(response, types.ElicitResult) or response.action != "accept":
        raise declined()
