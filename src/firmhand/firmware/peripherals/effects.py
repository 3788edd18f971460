"""Which registers change something by being read.

Few vendors mark them with `readAction`, so they are also known by name, in their context.
"""

import re
from contextlib import suppress
from dataclasses import dataclass

from firmhand.formats.svd import Named, Peripheral
from firmhand.model.errors import Unreadable
from firmhand.model.target import Memory

TAKES_DATA = "a read takes data that the firmware is waiting for"
_CLEARS_FLAGS = "a read clears flags that the firmware may not have seen"
_READ_ACTIONS = {"clear": "a read clears it", "set": "a read sets it"}
_SAID_TO_CLEAR = re.compile(
    r"\bclear(?:ed|s)?[ -](?:automatically )?(?:on|upon|after|when|by)[ -](?:a |being )?read"
    r"(?:\W*$|[.,;)])"
    r"|\bread[ -]to[ -]clear\b(?! the)"
    r"|\b(?:reading|a read (?:of|from|to)|read) this (?:register|bit|field) (?:will |to |also )?"
    r"(?:clear|pop|remove)"
    r"|\bcleared (?:automatically )?(?:by reading|when|after|by a read of) this register"
    r"(?: is read|\W*$|[.,;])",
    re.IGNORECASE,
)
# Their "data" registers only hold a value.
_PLAIN_HOLDERS = re.compile(
    r"\w*GPIO\w*|PORT\w*|P[A-K]|PT[A-K]|P\d+|CRC\w*|DAC\w*|\w*RTC\w*|B?BKP|\w*DMA\w*|[FU]ICR\w*"
    r"|IOMUX\w*|IOCON|PINMUX|SWM\d*|SCU|PADS\w*|GP\d|LED|\w*PWM\w*"
)
_PLAIN_CLUSTERS = re.compile(r"(?:PSEL|STATUS)\.")
_SERIAL = r".*(?:UART|USART|SCI).*"


@dataclass(frozen=True)
class _Rule:
    peripheral: str  # a pattern for its name or its group
    register: str  # and for the register's name, without clusters, prefix and index
    effect: str
    beside: str = ""  # only where the peripheral has this register or field
    unless: str = ""  # and not this one


_DATA = re.compile(
    r"(?:UART|SSP|SPI|I2C|IC_|AES_?)?(?:DR|DATA|DAT|DATAR|DATA_CMD|DT|D)[LH]?(?:_?(?:8|16|32)(?:BIT)?)?"
    r"|R[BDH]R|U?RXD?|RX_?(?:DR|DT|DATA?|BUF(?:FER)?|BYTE|REG|F|FIFO)(?:R|[LH]|X|DOUBLE|STAT|WITHSTAT)?"
    r"|R(?:DATA|DAT|BUF|ECEIVE|EAD_?DATA|FDR)|[MS]RDR|POPR|BUF_?DATA|DATA?_?(?:BUFF_ACC_)?PORT"
    r"|(?:\w+_)?FIFO(?:_?(?:RD|READ|DATA|DAT|OUT|POP|RX))?|RESFIFO|DOUTR?|(?:MST|SLV|MONRX)DAT"
    r"|\w*GRXSTSP\w*|\w*[RJ]DATAR|RBR_\w+|DRR"
)
_RULES = (
    # ST and its copies. A UART's SR and an I2C's SR1 are read, since a flag goes only with the
    # access that follows, and that access is guarded.
    _Rule(r"I2C.*", "SR2|STAT1|STS2|STAR2", "a read clears ADDR, and lets the transfer go on"),
    _Rule(r"SPI.*|I2S.*", "SR", "a read clears OVR, UDR and FRE", "SR.OVR", unless="IFCR"),
    _Rule(r"SPI.*|I2S.*", "STAT", "a read clears the error flags", "STAT.RXORERR"),
    _Rule(r"TIM.*", "DMAR|DMATB", "a read moves a DMA burst on"),
    _Rule(r".*RTC", "TR|SSR", "a read freezes the calendar until DR is read", "DR"),
    _Rule(r".*RTC", "TIME|SS", "a read freezes the calendar until DATE is read", "SS"),
    _Rule(r".*ADC.*", r"JDR\d|CDR\d?", TAKES_DATA, unless="CR2.JSWSTART"),
    _Rule(r"SAI.*", "[AB]_?DR", TAKES_DATA),
    _Rule(r"HSEM", r"RLR\d*", "a read takes the semaphore"),
    _Rule(r"ETH.*", "DMAMFBOCR|MACPMTCSR|PTPTSSR|MMC[RT]IR", _CLEARS_FLAGS),
    # The 16550, and the cells that many vendors license.
    _Rule(_SERIAL, "IIR|LSR|MSR|USR", _CLEARS_FLAGS, "LSR"),
    _Rule(r".*I2C.*", r"(?:IC_)?CLR_\w+", _CLEARS_FLAGS),
    _Rule(r".*(?:SSI|SPI).*", r"(?:TXO|RXO|RXU|MST)?ICR", _CLEARS_FLAGS, "RXUICR"),
    _Rule(
        r".*ADC.*", r"RESULT|RES|R[A-P]?\d*|G?DR\d*|GDAT|SEQ\w?_GDAT[AB]?|[CL]C?DR\d*", TAKES_DATA
    ),
    _Rule(r".*RNG.*", r"OR|RANDOM\w*|ODATA|ENT\d*", TAKES_DATA),
    _Rule(r"(?:FLEX)?CAN.*", r"TIMER|CS\d*", "a read locks or unlocks a mailbox", "IFLAG1"),
    _Rule(r"CAN.*", "ICR", _CLEARS_FLAGS, "RFS"),
    _Rule(r"FLEXIO.*", r"SHIFTBUF\w*", TAKES_DATA),
    _Rule(r"MU.*", r"RR\d*", TAKES_DATA),
    # Microchip's SAM3, SAM4 and SAMx7.
    _Rule(r"(?:TC|TWI|SPI|SSC|RTT|PIO|PWM|ACC)\w*", r"I?SR\d*", _CLEARS_FLAGS, "WPMR"),
    # RP2040 and RP2350.
    _Rule(r"SIO.*", r"SPINLOCK\d+", "a read takes the lock"),
    _Rule(r"SIO.*", r"INTERP\d_POP_\w+|DIV_QUOTIENT", "a read changes the unit's state"),
    _Rule(r"TIMER.*", "TIMELR", "a read latches TIMEHR"),
)
_CAPTURE = re.compile(r"CCR([1-4])|CH([0-3])CV")


def read_effect(named: Named, memory: Memory) -> str | None:
    """What a read of the register would do, if anything. `memory` is asked for a timer's mode."""
    peripheral, register = named.peripheral, named.register
    if action := register.read_action:
        return _READ_ACTIONS.get(action, "a read changes it, or something beyond it")
    name = plain_name(named)
    for rule in _RULES:
        if re.fullmatch(rule.register, name) and _applies(rule, peripheral):
            return rule.effect
    is_plain = _PLAIN_CLUSTERS.search(register.name) or _PLAIN_HOLDERS.fullmatch(
        peripheral.name.upper()
    )
    if not is_plain and _DATA.fullmatch(name.rstrip("0123456789") or name):
        return TAKES_DATA
    if (capture := _CAPTURE.fullmatch(name)) and _is_capturing(peripheral, capture, memory):
        return "the channel captures, and a read clears its flag"
    texts = (register.description, *(field.description for field in register.fields))
    return _CLEARS_FLAGS if any(map(_SAID_TO_CLEAR.search, texts)) else None


def plain_name(named: Named) -> str:
    """The register's, in capitals and without its clusters, prefix and brackets."""
    name = named.peripheral.short_name(named.register).upper().rpartition(".")[2]
    return re.sub(r"\[\w*\]", "", name)


def _applies(rule: _Rule, peripheral: Peripheral) -> bool:
    names = (peripheral.name.upper(), peripheral.group.upper())
    return (
        any(re.fullmatch(rule.peripheral, name) for name in names)
        and (not rule.beside or _has(peripheral, rule.beside))
        and not (rule.unless and _has(peripheral, rule.unless))
    )


def _has(peripheral: Peripheral, path: str) -> bool:
    register_name, _, field_name = path.partition(".")
    register = peripheral.register(register_name)
    return bool(register and (not field_name or register.field(field_name)))


def _is_capturing(timer: Peripheral, capture: re.Match[str], memory: Memory) -> bool:
    selector = f"CC{capture[1]}S" if capture[1] else f"CH{capture[2]}MS"
    for register in timer.registers:
        if field := register.field(selector):
            with suppress(Unreadable):  # then neither will the channel answer
                content = memory.read(register.address, register.span.length)
                return field.of(int.from_bytes(content, "little")) != 0
    return False
