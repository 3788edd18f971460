"""Runs inside GDB: stops a program at seeded places, and notes every value that GDB can name."""

import json
import math
import random
from pathlib import Path

import gdb

ELEMENTS = 6
SCALARS = (gdb.TYPE_CODE_INT, gdb.TYPE_CODE_ENUM, gdb.TYPE_CODE_BOOL, gdb.TYPE_CODE_CHAR)
REGISTERS = [*(f"r{n}" for n in range(13)), "sp", "lr", "pc", "xpsr"]


def leaves(value, path):
    """Pairs of an expression and its number, which is None where GDB has none."""
    try:
        shape = value.type.strip_typedefs()
        if shape.code == gdb.TYPE_CODE_REF:
            yield from leaves(value.referenced_value(), path)
        elif shape.code in (gdb.TYPE_CODE_STRUCT, gdb.TYPE_CODE_UNION):
            for field in shape.fields():
                if field.is_base_class:
                    yield from leaves(value[field], f"(('{field.name}'){path})")
                elif hasattr(field, "bitpos") and not field.artificial:
                    yield from leaves(value[field], f"{path}.{field.name}" if field.name else path)
        elif shape.code == gdb.TYPE_CODE_ARRAY:
            for index in range(min(shape.range()[1] + 1, ELEMENTS)):
                yield from leaves(value[index], f"{path}[{index}]")
        elif shape.code == gdb.TYPE_CODE_PTR and "synthetic pointer" in str(value):
            yield from leaves(value.dereference(), f"(*{path})")
        elif shape.code == gdb.TYPE_CODE_FLT:
            yield path, "nan" if math.isnan(float(value)) else float(value)
        elif shape.code in (*SCALARS, gdb.TYPE_CODE_PTR):
            yield path, int(value)
    except gdb.error:
        yield path, None


def locals_of(frame):
    frame.select()  # GDB works out a variable-length array's bounds in the selected frame
    found, seen = {}, set()
    try:
        block = frame.block()
    except RuntimeError:
        return found
    while block:
        for symbol in block:
            is_variable = symbol.is_variable or symbol.is_argument
            if is_variable and symbol.name not in seen and not symbol.name.startswith("__"):
                seen.add(symbol.name)
                try:
                    found.update(leaves(symbol.value(frame), symbol.name))
                except gdb.error:
                    found[symbol.name] = None
        block = None if block.function else block.superblock
    return found


def number(expression):
    return int(gdb.parse_and_eval(f"(unsigned){expression}"))


def record(global_names):
    frames, frame = [], gdb.newest_frame()
    registers = {name: int(frame.read_register(name)) % 2**32 for name in REGISTERS}
    if any(register.name == "d0" for register in frame.architecture().registers()):
        for line in gdb.execute("info registers float", to_string=True).splitlines():
            if line.startswith("s"):
                registers[line.split()[0]] = int(line.rpartition("raw ")[2].strip(" )"), 16)
    try:
        while frame:
            if frame.type() in (gdb.NORMAL_FRAME, gdb.INLINE_FRAME):
                place = [frame.pc(), int(frame.read_register("sp"))]
                frames.append({"name": frame.name(), "place": place, "values": locals_of(frame)})
            frame = frame.older()
    except gdb.error:
        pass
    gdb.newest_frame().select()
    values = {}
    for name in global_names:
        values.update(leaves(gdb.parse_and_eval(name), name if name[0] == "'" else f"::{name}"))
    spans = [(number("&_sdata"), number("&_ebss")), (registers["sp"] - 256, number("&_estack"))]
    read = gdb.selected_inferior().read_memory
    memory = {start: read(start, end - start).hex() for start, end in spans}
    return {"frames": frames, "globals": values, "registers": registers, "memory": memory}


def wander(entries, global_names, stops, seed):
    """From the first instruction of one function after another, a few instructions at a time."""
    chance, records = random.Random(seed), []
    while len(records) < stops:
        for entry in chance.sample(entries, len(entries)):
            gdb.execute(f"tbreak *{entry}", to_string=True)
            gdb.execute("continue", to_string=True)
            for _ in range(2):
                gdb.execute(f"stepi {chance.randrange(1, 16)}", to_string=True)
                records.append(record(global_names if len(records) % 8 == 0 else []))
    return records


def cross(start, end):
    """At each instruction of one call."""
    records = []
    gdb.execute(f"tbreak *{start}", to_string=True)
    gdb.execute("continue", to_string=True)
    while start <= number("$pc") < end:
        records.append(record([]))
        gdb.execute("nexti", to_string=True)
    return records


def save(records, path):
    Path(path).write_text(json.dumps(records))


def at(place):
    gdb.execute(f"tbreak {place}", to_string=True)
    gdb.execute("continue", to_string=True)
    return [record([])]
