"""`firmhand mcp`"""

import click

from firmhand.cli.options import COMMON, common


@click.command(params=[*COMMON])
def mcp() -> None:
    """Serve every operation to an MCP client, over standard input and output."""
    from firmhand.mcp.server import serve_stdio  # the SDK takes most of a second to load

    options = common()
    serve_stdio(options.folder, options.allow, as_json=options.as_json, verbose=options.verbose)
