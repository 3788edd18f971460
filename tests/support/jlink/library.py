"""The stand-in's connection, memory and flash.

Arguments and return codes are those that pylink passes and checks. The defaults are as harmful as
SEGGER's manual says: it caches flash, retries under reset, restarts the core and stops its cycle
counter on closing, programs flash on any write to it, and offers to erase a locked chip.
"""

import ctypes
import functools
import inspect
import os
import threading
import traceback

from pylink import enums, structs
from pyocd.core import exceptions
from pyocd.core.session import Session
from pyocd.flash.loader import FlashLoader

from firmhand.drivers.probes.pyocd.connect import QuietAttach
from firmhand.sim import registry
from firmhand.sim.plugin import SimProbe
from tests.support.jlink.run_control import DEMCR, RunControl
from tests.support.jlink.signatures import FIRST_SERIAL, U32, Char, Int, Pointer, exported
from tests.support.jlink.streams import Streams

FLASH, RAM, KIB = 0x0800_0000, 0x2000_0000, 1024
DBGMCU_CR, TRCENA = 0xE004_2004, 1 << 24
ERRORS = enums.JLinkGlobalErrors
# Name, and the starts and sizes of flash. The made-up ones are for the same chip.
DEVICES = [
    (b"ARM7", []),  # pylink takes index 0 for a failure
    (b"Cortex-M4", []),
    (b"STM32F103RC (allow opt. bytes)", [(0x0600_0000, 16), (FLASH, 256 * KIB)]),
    (b"STM32F103RC", [(FLASH, 256 * KIB)]),
    (b"STM32F103RB", [(FLASH, 128 * KIB)]),
    (b"ONLY32SEGGER", [(FLASH, 256 * KIB), (0x9000_0000, 1024 * KIB)]),
]
SWITCHES = {"flashdl": 1, "flashbps": 1, "autoupdatefw": 1}
SETTINGS = {
    **dict.fromkeys(("inhibitconnectretries", "setskipdebugdeinit", "forceattachtarget"), 0),
    **dict.fromkeys(("setrestartonclose", "setallowflashcache", "setallowsimulation"), 1),
    "setflashdlnormwthreshold": 0,
    "suppressgui": 0,
}


class Library(RunControl, Streams):
    def __init__(self):
        super().__init__()
        self.lock = threading.RLock()
        self.settings = SWITCHES | SETTINGS
        self.port = self.session = self.bus = self.download = None
        self.on_unsecure = self.on_progress = None
        self.device, self.khz, self.is_open, self.flash_cache = b"", 0, False, {}
        self.refusal = ctypes.create_string_buffer(b"Cannot connect to J-Link.")

    def JLINKARM_GetDLLVersion(self) -> U32:
        return 79600

    def JLINKARM_GetCompileDateTime(self) -> Pointer: ...
    def JLINKARM_GetRegisterName(self, index: U32) -> Pointer: ...
    def JLINKARM_EnableLog(self, handler: Pointer) -> None: ...
    def JLINKARM_EnableLogCom(self, handler: Pointer) -> None: ...
    def JLINKARM_SetErrorOutHandler(self, handler: Pointer) -> None: ...
    def JLINKARM_SetWarnOutHandler(self, handler: Pointer) -> None: ...

    def JLINKARM_EMU_GetList(self, hosts: Int, infos: Pointer, room: Int) -> Int:
        assert hosts == enums.JLinkHost.USB, "a search of the network"
        ports = registry.plugged_in_ports()
        for index, port in enumerate(ports[:room]):
            info = (structs.JLinkConnectInfo * room).from_address(infos)[index]
            info.SerialNumber, info.acProduct = FIRST_SERIAL + port, b"J-Link stand-in"
        return len(ports)

    def JLINKARM_EMU_SelectByUSBSN(self, serial: U32) -> Int:
        self.port = serial - FIRST_SERIAL
        return 0 if self.port in registry.plugged_in_ports() else -1

    def JLINKARM_OpenEx(self, log: Pointer, error: Pointer) -> Pointer:
        self.is_open = registry.is_plugged_in(self.port)
        return None if self.is_open else ctypes.addressof(self.refusal)

    def JLINKARM_IsOpen(self) -> Char:
        return self.is_open

    def JLINKARM_EMU_IsConnected(self) -> Char:
        return self.session.probe.is_open and not self.is_unplugged if self.bus else self.is_open

    def JLINKARM_IsConnected(self) -> Char:
        return self.bus is not None

    def JLINKARM_Close(self) -> None:
        self.is_open, self.rtt_address = False, None
        if self.bus and not self.is_unplugged:
            if self.settings["setrestartonclose"] and self.JLINKARM_IsHalted():
                self.JLINKARM_GoEx(0, 0)
            if not self.settings["setskipdebugdeinit"]:
                self.bus.write32(DEMCR, self.bus.read32(DEMCR) & ~TRCENA)
            self.session.close()
        self.bus = None

    def JLINKARM_ExecCommand(self, command: Pointer, error: Pointer, room: Int) -> Int:
        name, _, value = (each.strip() for each in ctypes.string_at(command).partition(b"="))
        name = name.decode().lower()
        switch = name.removeprefix("enable").removeprefix("disable")
        if name == "device":
            self.device = value
        elif switch in SWITCHES:
            self.settings[switch] = name.startswith("enable")
        elif name in SETTINGS:
            before, self.settings[name] = self.settings[name], int(value or b"1", 0)
            return min(before, 1)
        else:
            ctypes.memmove(error, b"ERROR: Unknown command\0", 23)
            return -1
        return 0

    def JLINKARM_DEVICE_GetIndex(self, name: Pointer) -> Int:
        names = [each.lower() for each, _ in DEVICES]
        wanted = ctypes.string_at(name).lower()
        return names.index(wanted) if wanted in names else -1

    def JLINKARM_DEVICE_GetInfo(self, index: Int, address: Pointer) -> Int:
        if index < 0:
            return len(DEVICES)
        name, areas = DEVICES[index]
        info = structs.JLinkDeviceInfo.from_address(address)
        info.sName = ctypes.cast(name, ctypes.POINTER(ctypes.c_char))
        for slot, area in zip(info.aFlashArea, areas, strict=False):
            slot.Addr, slot.Size = area
        if areas:
            info.FlashAddr, info.FlashSize = areas[0][0], sum(size for _, size in areas)
            info.RAMAddr, info.RAMSize = info.aRAMArea[0].Addr, info.aRAMArea[0].Size = (
                RAM,
                48 * KIB,
            )
        return 0

    def JLINKARM_TIF_GetAvailable(self, mask: Pointer) -> None:
        U32.from_address(mask).value = 1 << enums.JLinkInterfaces.SWD | 1

    def JLINKARM_TIF_Select(self, interface: Int) -> Int:
        return interface != enums.JLinkInterfaces.SWD

    def JLINKARM_SetSpeed(self, khz: U32) -> None:
        self.khz = khz

    def JLINKARM_GetSpeed(self) -> U32:
        return self.khz

    def JLINKARM_GetHWStatus(self, status: Pointer) -> Int:
        structs.JLinkHardwareStatus.from_address(status).VTarget = 3300
        return 0

    def JLINK_SetHookUnsecureDialog(self, hook: Pointer) -> Int:
        self.on_unsecure = enums.JLinkFunctions.UNSECURE_HOOK_PROTOTYPE(hook)
        return 0

    def JLINKARM_Connect(self) -> Int:
        under_reset = self.strategy == enums.JLinkResetStrategyCortexM3.CONNECT_UNDER_RESET
        retries = [] if self.settings["inhibitconnectretries"] else [True]
        if not (self.bus or any(map(self._attach, [under_reset, *retries]))):
            return ERRORS.NO_CPU_FOUND
        self.forget_core()
        if self._areas():  # the device's script
            self.bus.write32(DBGMCU_CR, 0x307)
            if self.JLINKARM_ReadMemEx(FLASH, 4, ctypes.create_string_buffer(4), 0) < 0:
                answer = self.on_unsecure(b"", b"Unsecure?", 3) if self.on_unsecure else 1
                assert answer == enums.JLinkFlags.DLG_BUTTON_NO, "the chip would be erased"
                return ERRORS.UNSPECIFIED_ERROR
        return 0

    def _attach(self, under_reset):
        session = Session(
            SimProbe.get_probe_with_id(f"127.0.0.1:{self.port}"),
            no_config=True,
            target_override="stm32f103rc",
            frequency=self.khz * 1000,
            connect_mode="under-reset" if under_reset else "attach",
            resume_on_disconnect=False,
            options={"cache.enable_memory": False, "cache.enable_register": False},
        )
        session.delegate = QuietAttach()
        try:
            session.open()
        except exceptions.Error:
            session.close()
            return False
        self.session, self.bus = session, session.target.selected_core.ap
        return True

    def _areas(self):
        return next((areas for name, areas in DEVICES if name.lower() == self.device.lower()), [])

    def _is_flash(self, address):
        return any(start <= address < start + size for start, size in self._areas())

    def JLINKARM_ReadMemEx(self, address: U32, length: U32, into: Pointer, width: U32) -> Int:
        data = self.flash_cache.get((address, length))
        try:
            if data is None and width:
                units = range(address, address + length, width)
                values = [self.bus.read_memory(each, width * 8) for each in units]
                data = b"".join(value.to_bytes(width, "little") for value in values)
            elif data is None:
                data = bytes(self.bus.read_memory_block8(address, length))
        except exceptions.TransferError:
            return -1
        if self.settings["setallowflashcache"] and self._is_flash(address):
            self.flash_cache[address, length] = data
        ctypes.memmove(into, data, length)
        return length

    def JLINKARM_WriteMemEx(self, address: U32, length: U32, source: Pointer, width: U32) -> Int:
        data = ctypes.string_at(source, length)
        if self.settings["flashdl"] and self._is_flash(address):
            if self.download is None:
                self._program([(address, data)])
            else:
                self.download.append((address, data))
            return length
        for offset in range(0, length, width):
            value = int.from_bytes(data[offset : offset + width], "little")
            self.bus.write_memory(address + offset, value, width * 8)
        self.session.target.flush()
        return length

    def JLINK_SetFlashProgProgressCallback(self, callback: Pointer) -> None:
        self.on_progress = callback and enums.JLinkFunctions.FLASH_PROGRESS_PROTOTYPE(callback)

    def JLINKARM_BeginDownload(self, flags: U32) -> None:
        self.download = []

    def JLINKARM_EndDownload(self) -> Int:
        download, self.download = self.download, None
        try:
            self._program(download)
        except exceptions.FlashFailure:
            return enums.JLinkFlashErrors.PROGRAM_ERASE_ERROR
        return sum(len(data) for _, data in download)

    def _program(self, download):
        assert self.rtt_address is None, "RTT would write into the flash algorithm"

        def report(fraction):
            if self.on_progress:
                self.on_progress(b"Program", b"", int(100 * fraction))

        keeps = sum(len(data) for _, data in download) <= self.settings["setflashdlnormwthreshold"]
        loader = FlashLoader(self.session, report, "sector", trust_crc=False, keep_unwritten=keeps)
        for address, data in download:
            loader.add_data(address, data)
        loader.commit()


def install(table):
    """Fill the C library's table of functions."""
    library, functions = Library(), exported(Library)
    for number, function in enumerate(functions):
        signature = inspect.signature(function)
        _, *parameters = signature.parameters.values()
        kind = ctypes.CFUNCTYPE(signature.return_annotation, *(p.annotation for p in parameters))
        _CALLBACKS.append(callback := kind(functools.partial(_call, library, function)))
        (Pointer * len(functions)).from_address(table)[number] = ctypes.cast(callback, Pointer)
    threading.Thread(target=library.move_rtt_for_ever, daemon=True).start()


_CALLBACKS = []


def _call(library, function, *arguments):
    with library.lock:
        try:
            return function(library, *arguments)
        except exceptions.Error as error:
            library.is_unplugged |= isinstance(error, exceptions.ProbeError)
            return ERRORS.UNSPECIFIED_ERROR
        except BaseException:  # ctypes would print it and carry on
            traceback.print_exc()
            os._exit(1)
