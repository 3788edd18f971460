"""Change one field of a register, and nothing else in it.

Writing back what was read would clear every flag that a one clears. Few vendors mark those with
`modifiedWriteValues`, so they are also known by name and by description.
"""

import re

from firmhand.firmware.peripherals.effects import plain_name
from firmhand.formats.svd import Field, Named
from firmhand.formats.svd.device import WRITE_ONLY_ACCESSES
from firmhand.model.memory import Span

_SERIAL = r"(?:LP)?US?ART\d*"
# Peripheral, register and field, each with the bit value that leaves such a field as it is.
_BY_NAME = (
    (r"TIM(?:ER)?\d*", "SR|INTF", ".*", 1),
    (_SERIAL, "SR|STAT0?", "CTSF?|LBDF?|TC|RXNE|RBNE", 1),
    (r"ADC\d*", "SR|STAT", "AWD|WDE|J?EOC|EOIC|J?STRT|ST[IR]C|R?OV[RF]", 1),
    (r"I2C\d*", "SR1|STAT0", ".*", 1),
    (r"(?:SPI|I2S)\w*", "SR|STAT", "CRCERR", 1),
    ("WWDGT?", "SR|STAT", ".*", 1),
    ("RNG", "SR", "[CS]EIS", 1),
    ("RTC", "CRL|CTL", r"(?:SEC|ALR|OW|RS|SCI|ALRMI|OVI|RSYN)F", 1),
    ("RTC", "ISR", r"(?:ALR[AB]|WUT|I?TS|TSOV|TAMP\d|RS)F", 1),
    ("USBD?", r"EP\d(?:R|CS)", "CTR_[RT]X|[RT]X_ST", 1),
    ("USBD?", r"EP\d(?:R|CS)", "(?:DTOG|STAT)_[RT]X|[RT]X_(?:DTG|STA)", 0),
    ("USBD?", "ISTR|INTF", ".*", 1),
    ("EXTI", r"(?:C\d)?[RF]?P[RD]\d?|SWIE[RV]\d?", ".*", 0),
    (r"ADC\d*", "ISR", ".*", 0),
    ("ADC\\d*", "CR", "ADCAL|J?ADSTP|J?ADSTART|ADDIS|ADEN", 0),
    ("FLASH|FMC", r"(?:NS|SEC)?SR\d?|STAT\d?", ".*", 0),
    (r"DAC\d*", "SR", r"DMAUDR\d", 0),
    (r"CAN\d*", r"MSR|TSR|RF\dR|T?STAT|RFIFO\d", ".*", 0),
    (r"FDCAN\d*", "IR", ".*", 0),
    (r".*(?:OTG|USB).*", r"\w*(?:GINTSTS|GOTGINT|D[IO]EPINT\d*|HCINT\d*)", ".*", 0),
    (r".*(?:OTG|USB).*", r"\w*HPRT", "PCDET|PENA|PENCHNG|POCCHNG", 0),
    ("ETH.*", "DMASR", ".*", 0),
    ("NVIC", r"I[SC][EP]R\d*", ".*", 0),
    ("SCB|SCS|SYSTEMCONTROL", r"CFSR\w*|[HD]FSR", ".*", 0),
    ("SCB|SCS|SYSTEMCONTROL", "ICSR", r"\w*(?:SET|CLR)", 0),
    ("PORT[A-K]", r"PCR\d+|ISFR", r"ISF\d*", 0),
    (".*", r"[LH]?IFCR|INTFLAG|INTC\d?|(?:INTEN|DIR|OUT|CH?EN|EVTEN)(?:SET|CLR|TGL)\d*", ".*", 0),
    (r"GPIO\w*|P\d|POWER", r"LATCH|RESETREAS", ".*", 0),
)
_SAID_TO_ACT = re.compile(
    r"\bw(?:rite|riting)? ?(?:a |logic |an? logic )?['\"]?(?P<a>[01]|one|zero)['\"]?"
    r"(?: ?c\b| (?:to (?:it |this (?:bit|field) )?)?(?:to |will )?clears?\b)"
    r"|\bclear(?:ed)? (?:it )?(?:by software )?by (?:software )?writing (?:it (?:to|with) )?"
    r"(?:a |logic |a logic )?['\"]?(?P<b>[01]|one|zero)\b",
    re.IGNORECASE,
)


def idle_bit(named: Named, field: Field) -> int | None:
    """What to write to a field whose writes are commands, for nothing to happen to it."""
    if field.access == "read-only":
        return None
    marked = field.modified_write_values or ""
    if marked.startswith(("oneTo", "zeroTo")):
        return int(marked.startswith("zeroTo"))
    names = (named.peripheral.name.upper(), plain_name(named), field.name.upper())
    for *patterns, idle in _BY_NAME:
        if all(map(re.fullmatch, map(str, patterns), names)):
            return idle
    # "Write 0 to clear" is also said of plain bits, where a one would set them.
    said = _SAID_TO_ACT.search(field.description)
    return 0 if said and (said["a"] or said["b"]).lower() in ("1", "one") else None


def kept_fields(named: Named) -> list[Field]:
    """The other fields that hold a setting, which a write has to give again."""
    return [
        field
        for field in named.register.fields
        if not (named.field and field.mask & named.field.mask)
        and field.access not in ("read-only", *WRITE_ONLY_ACCESSES)
        and idle_bit(named, field) is None
    ]


def with_field(named: Named, value: int, content: int) -> int:
    """What to write for the field to take `value`, in a register that holds `content`."""
    assert named.field
    content = at_rest(named, content) & ~named.field.mask | value << named.field.offset
    return content % (1 << named.register.size)


def at_rest(named: Named, content: int) -> int:
    """What to write for nothing to happen, to a register that holds `content`."""
    register = named.register
    for field in register.fields:
        if (idle := idle_bit(named, field)) is not None:
            content = content | field.mask if idle else content & ~field.mask
        elif field.access in WRITE_ONLY_ACCESSES:
            content = content & ~field.mask | register.reset_value & field.mask
    return content


def bytes_at_rest(registers: list[Named], span: Span, content: int) -> int:
    """The same for a range that holds `content`, and that may have several, or a part of one."""
    start = min([span.start, *(named.register.address for named in registers)])
    content <<= 8 * (span.start - start)
    for named in registers:
        shift = 8 * (named.register.address - start)
        content = at_rest(named, content >> shift) << shift | content % (1 << shift)
    return (content >> 8 * (span.start - start)) % (1 << 8 * span.length)
