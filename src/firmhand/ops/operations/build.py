"""build_project"""

from typing import Annotated

from pydantic import Field

from firmhand.bench.building import Build
from firmhand.model.effects import Effect
from firmhand.model.groups import BOARDS
from firmhand.ops.arguments import doc
from firmhand.ops.building.running import Built, run_build
from firmhand.ops.call import Target
from firmhand.ops.registry import operation

TargetName = Annotated[str, Field(max_length=200)]


@operation(Effect.HOST, groups=BOARDS, open_world=True)
def build_project(
    on: Target,
    target: Annotated[TargetName | None, doc("A make, CMake or Keil target.")] = None,
    *,
    rebuild: Annotated[bool, doc("Build everything anew.")] = False,
) -> Built:
    """Run the board's `build` command. Gives errors by file and line, or flash and RAM used."""
    build = Build(on.call.bench.project, on.board.config, target or None, rebuild=rebuild)
    return run_build(on, build)
