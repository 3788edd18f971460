"""Where the source declares a symbol, and which of a file's lines have code."""

from firmhand.firmware.image import Image
from firmhand.firmware.program import Place, Program
from firmhand.firmware.sources import is_tail_of
from firmhand.firmware.symbols import Symbol


def image_of(program: Program, symbol: Symbol) -> Image | None:
    """Images may share RAM, so an address does not always tell."""
    if len(program.images) == 1:
        return program.images[0]
    owners = (i for i in program.images[::-1] if symbol in i.symbols.named(symbol.linker_name))
    return next(owners, None)


def declaration_of(program: Program, symbol: Symbol) -> Place:
    image = image_of(program, symbol)
    if image and symbol.kind != "label":
        with image.debug.skipping_damage():
            is_code = symbol.kind == "function"
            found = image.scopes_at if is_code else image.debug.variables_at
            for die in found(symbol.address):
                return Place(
                    symbol.address, file=die.file("decl_file"), line=die.number("decl_line")
                )
    return program.place(symbol.address) if symbol.kind == "function" else Place(symbol.address)


def source_files(program: Program) -> set[str]:
    found: set[str] = set()
    for image in program.images:
        for unit in image.debug.units:
            with image.debug.skipping_damage():
                found.update(unit.lines.files.values())
    return found


def declares_function(image: Image, name: str) -> bool:
    with image.debug.skipping_damage():
        return any(image.debug.named(name, "subprogram"))
    return False


def lines_with_code(program: Program, file: str) -> list[int]:
    found: set[int] = set()
    for image in program.images:
        for unit in image.debug.units:
            with image.debug.skipping_damage():
                numbers = {
                    number for number, path in unit.lines.files.items() if is_tail_of(file, path)
                }
                if numbers:
                    found |= {row.line for row in unit.lines.rows() if row.file in numbers}
    return sorted(line for line in found if line > 0)
