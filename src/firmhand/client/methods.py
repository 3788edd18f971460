"""The operations as methods. Written by `./dev generate` from their definitions."""

from collections.abc import Mapping, Sequence
from typing import Literal, cast, overload

from firmhand.client import results
from firmhand.client.typed import Device, FilePath, Result

__tracebackhide__ = True  # pytest then shows the test's own line


class BoardMethods(Device):
    def backtrace(
        self,
        *,
        task: str | None = None,
        locals: bool = False,
        dump: FilePath | None = None,
        check: bool = True,
    ) -> results.Backtrace:
        """Show a halted core's call stack, through exception frames and inlined calls.

        Args:
            task: RTOS task name or number.
            locals: Add each frame's variables.
            dump: Read this dump (label or path).
            check: Raise `NotMet` unless the result is `ok`.
        """
        return cast(
            results.Backtrace,
            self._call(
                "backtrace",
                results.Backtrace,
                check,
                {"task": task, "locals": locals, "dump": dump, "board": self.name},
            ),
        )

    def begin_test(self, label: str = "test", *, check: bool = True) -> results.Begun:
        """Start logging the console, and draw a line that `wait_for` does not look back over, so
        that one test's output cannot satisfy the next. The board is left as it is.

        Args:
            label: The test's name. Default test.
            check: Raise `NotMet` unless the result is `ok`.
        """
        return cast(
            results.Begun,
            self._call("begin_test", results.Begun, check, {"label": label, "board": self.name}),
        )

    def build_project(
        self, target: str | None = None, *, rebuild: bool = False, check: bool = True
    ) -> results.Built:
        """Run the board's `build` command. Gives errors by file and line, or flash and RAM used.

        Args:
            target: A make, CMake or Keil target.
            rebuild: Build everything anew.
            check: Raise `NotMet` unless the result is `ok`.
        """
        return cast(
            results.Built,
            self._call(
                "build_project",
                results.Built,
                check,
                {"target": target, "rebuild": rebuild, "board": self.name},
            ),
        )

    @overload
    def capture(
        self,
        name: str | None = None,
        *,
        channels: str | Sequence[str] | None = None,
        rate: str | float | None = None,
        duration: str | float | None = None,
        trigger: str | None = None,
        decode: str | None = None,
        plot: bool = False,
        until: str | None = None,
        arm: Literal[True],
        disarm: bool = False,
        timeout_s: float | None = None,
        check: bool = True,
    ) -> results.Armed: ...
    @overload
    def capture(
        self,
        name: str | None = None,
        *,
        channels: str | Sequence[str] | None = None,
        rate: str | float | None = None,
        duration: str | float | None = None,
        trigger: str | None = None,
        decode: str | None = None,
        plot: bool = False,
        until: str | None = None,
        disarm: Literal[True],
        timeout_s: float | None = None,
        check: bool = True,
    ) -> results.Armed: ...
    @overload
    def capture(
        self,
        name: str | None = None,
        *,
        channels: str | Sequence[str] | None = None,
        rate: str | float | None = None,
        duration: str | float | None = None,
        trigger: str | None = None,
        decode: str | None = None,
        plot: bool = False,
        until: str,
        timeout_s: float | None = None,
        check: bool = True,
    ) -> results.Searched: ...
    @overload
    def capture(
        self,
        name: str | None = None,
        *,
        channels: str | Sequence[str] | None = None,
        rate: str | float | None = None,
        duration: str | float | None = None,
        trigger: str | None = None,
        decode: str | None = None,
        plot: bool = False,
        timeout_s: float | None = None,
        check: bool = True,
    ) -> results.CaptureAnswer: ...
    def capture(
        self,
        name: str | None = None,
        *,
        channels: str | Sequence[str] | None = None,
        rate: str | float | None = None,
        duration: str | float | None = None,
        trigger: str | None = None,
        decode: str | None = None,
        plot: bool = False,
        until: str | None = None,
        arm: bool = False,
        disarm: bool = False,
        timeout_s: float | None = None,
        check: bool = True,
    ) -> results.Armed | results.Searched | results.CaptureAnswer | Result:
        """Record and measure signals with a logic analyser, oscilloscope or spectrum analyser.

        Args:
            name: The instrument, if several.
            channels: Default: all named ones.
            rate: Samples a second, as 4MHz.
            duration: As 100ms.
            trigger: As TX=falling.
            decode: A sigrok decoder, as uart:rx=D0:baudrate=9600, i2c or spi:cpha=1.
            plot: Add a PNG.
            until: Repeat until a decode `error`, or a pulse under this (2us).
            arm: Return a job once armed; act, then `wait_for` it.
            disarm: End an armed capture.
            timeout_s: For a trigger. Default 30; armed, 120.
            check: Raise `NotMet` unless the result is `ok`.
        """
        return cast(
            results.Armed | results.Searched | results.CaptureAnswer | Result,
            self._call(
                "capture",
                results.Armed | results.Searched | results.CaptureAnswer | Result,
                check,
                {
                    "name": name,
                    "channels": channels,
                    "rate": rate,
                    "duration": duration,
                    "trigger": trigger,
                    "decode": decode,
                    "plot": plot,
                    "until": until,
                    "arm": arm,
                    "disarm": disarm,
                    "timeout_s": timeout_s,
                },
            ),
        )

    def clear_breakpoints(
        self,
        numbers: int | str | Sequence[int | str] | None = None,
        *,
        at: str | int | None = None,
        check: bool = True,
    ) -> results.BreakpointsCleared:
        """Remove breakpoints and watchpoints, by default all. A halted core stays halted.

        Args:
            numbers: As `status` lists them.
            at: As it was set.
            check: Raise `NotMet` unless the result is `ok`.
        """
        return cast(
            results.BreakpointsCleared,
            self._call(
                "clear_breakpoints",
                results.BreakpointsCleared,
                check,
                {"numbers": numbers, "at": at, "board": self.name},
            ),
        )

    def configure(
        self,
        *,
        chip: str | None = None,
        probe: str | None = None,
        backend: Literal["pyocd", "jlink", "gdb", "probe-rs"] | None = None,
        elf: FilePath | Sequence[FilePath] | None = None,
        image: FilePath | None = None,
        svd: FilePath | None = None,
        pack: FilePath | None = None,
        flm: FilePath | Sequence[FilePath] | None = None,
        ram: str | None = None,
        core: int | str | None = None,
        build: str | None = None,
        keil_project: FilePath | None = None,
        target: str | None = None,
        uv4: FilePath | None = None,
        crystal_hz: int | str | None = None,
        console: str | None = None,
        baud: int | str | None = None,
        login_user: str | None = None,
        login_password_env: str | None = None,
        wire: Literal["swd", "jtag"] | None = None,
        clock_hz: int | str | None = None,
        actuators: bool | None = None,
        instrument: str | None = None,
        kind: Literal["scpi", "sigrok", "pin-monitor"] | None = None,
        address: str | None = None,
        check: bool = True,
    ) -> results.Configured:
        """Add or change a board or an instrument in firmhand.toml. An empty string removes a
        setting.

        Args:
            chip: A part number, or "cortex_m" for any core.
            probe: An id from `discover`.
            backend: Default pyocd.
            elf: The ELF; or several, application last.
            image: What to flash, if not the ELF.
            svd: If pyOCD has none for the chip.
            pack: A CMSIS pack that has the chip.
            flm: Its flash algorithms; needs `ram`.
            ram: Such as 0x20000000:20K.
            core: Which one, in a multi-core chip.
            build: A command, such as make.
            keil_project: Sets chip, elf and build.
            target: The Keil target.
            uv4: Path of UV4.exe.
            crystal_hz: For clock checks.
            console: A serial port, or tcp, telnet or rfc2217://HOST:PORT.
            baud: Default 115200.
            login_user: Makes it a Linux board.
            login_password_env: A variable's name, never the password.
            wire: Default swd.
            clock_hz: The SWD or JTAG clock.
            actuators: True if stopping the core can hurt: motors, heaters. Cannot be unset.
            instrument: A name, in place of `board`.
            kind: The instrument's.
            address: Its VISA address, port or sigrok driver.
            check: Raise `NotMet` unless the result is `ok`.
        """
        return cast(
            results.Configured,
            self._call(
                "configure",
                results.Configured,
                check,
                {
                    "chip": chip,
                    "probe": probe,
                    "backend": backend,
                    "elf": elf,
                    "image": image,
                    "svd": svd,
                    "pack": pack,
                    "flm": flm,
                    "ram": ram,
                    "core": core,
                    "build": build,
                    "keil_project": keil_project,
                    "target": target,
                    "uv4": uv4,
                    "crystal_hz": crystal_hz,
                    "console": console,
                    "baud": baud,
                    "login_user": login_user,
                    "login_password_env": login_password_env,
                    "wire": wire,
                    "clock_hz": clock_hz,
                    "actuators": actuators,
                    "instrument": instrument,
                    "kind": kind,
                    "address": address,
                    "board": self.name,
                },
            ),
        )

    def connect(
        self,
        mode: Literal["attach", "under_reset"] = "attach",
        *,
        claim: str | None = None,
        instrument: str | None = None,
        check: bool = True,
    ) -> results.Connected | results.InstrumentLinked:
        """Attach to an instrument, or a board and its console, with no reset or halt. Other calls
        do this by themselves, except after `disconnect`, with a GDB server, which halts it, or for
        a farm's place, which this acquires or queues for.

        Args:
            mode: under_reset reaches a silent chip, but wipes out a crash. Default attach.
            claim: Bar others from changing it this long, as "15m"; "0" ends it.
            instrument: In place of `board`.
            check: Raise `NotMet` unless the result is `ok`.
        """
        return cast(
            results.Connected | results.InstrumentLinked,
            self._call(
                "connect",
                results.Connected | results.InstrumentLinked,
                check,
                {"mode": mode, "claim": claim, "instrument": instrument, "board": self.name},
            ),
        )

    def diagnose(
        self,
        symptom: Literal[
            "auto",
            "fault",
            "startup",
            "stack",
            "memory",
            "clock",
            "interrupt",
            "peripheral",
            "rtos",
        ] = "auto",
        *,
        peripheral: str | None = None,
        halt: bool = False,
        dump: FilePath | None = None,
        check: bool = True,
    ) -> results.Diagnosis:
        """Find out why a board has crashed, or is silent, stuck or resetting: cause, evidence and
        next step. Call it before any reset. Halts only a crashed core.

        Args:
            symptom: Default auto.
            peripheral: The suspect, as USART1.
            halt: Halt a running core too, to see more.
            dump: Read this dump (label or path).
            check: Raise `NotMet` unless the result is `ok`.
        """
        return cast(
            results.Diagnosis,
            self._call(
                "diagnose",
                results.Diagnosis,
                check,
                {
                    "symptom": symptom,
                    "peripheral": peripheral,
                    "halt": halt,
                    "dump": dump,
                    "board": self.name,
                },
            ),
        )

    def disassemble(
        self,
        at: str | int | None = None,
        count: int = 16,
        *,
        dump: FilePath | None = None,
        check: bool = True,
    ) -> results.Disassembly:
        """Show instructions with source lines, from the target or else the ELF.

        Args:
            at: An address or symbol. Default: the PC.
            count: Default 16.
            dump: Read this dump (label or path).
            check: Raise `NotMet` unless the result is `ok`.
        """
        return cast(
            results.Disassembly,
            self._call(
                "disassemble",
                results.Disassembly,
                check,
                {"at": at, "count": count, "dump": dump, "board": self.name},
            ),
        )

    def disconnect(
        self, *, instrument: str | None = None, check: bool = True
    ) -> results.Disconnected | results.InstrumentLinked:
        """Free an instrument, or a board's probe, console and place, for other tools, until
        `connect`. A core stays running or halted as it is.

        Args:
            instrument: In place of `board`.
            check: Raise `NotMet` unless the result is `ok`.
        """
        return cast(
            results.Disconnected | results.InstrumentLinked,
            self._call(
                "disconnect",
                results.Disconnected | results.InstrumentLinked,
                check,
                {"instrument": instrument, "board": self.name},
            ),
        )

    def discover(
        self,
        kind: Literal["probes", "ports", "chips", "instruments", "places", "projects", "support"]
        | None = None,
        query: str = "",
        *,
        check: bool = True,
    ) -> results.Discovery | results.Support | results.Projects | results.Places:
        """List attached probes, serial ports, instruments, labgrid places or Keil projects, or look
        up a chip or what has been tested. Opens nothing.

        Args:
            kind: Default: probes and ports; with `query`, chips.
            query: A part number, or text to filter by.
            check: Raise `NotMet` unless the result is `ok`.
        """
        return cast(
            results.Discovery | results.Support | results.Projects | results.Places,
            self._call(
                "discover",
                results.Discovery | results.Support | results.Projects | results.Places,
                check,
                {"kind": kind, "query": query},
            ),
        )

    def doctor(
        self, *, listen: str = "127.0.0.1", baud: int | str = 115200, check: bool = True
    ) -> results.Checkup:
        """Check the installation, the project file and what it names, without touching a board.
        Writes udev and ser2net settings for unused USB ports.

        Args:
            listen: ser2net's IP address. Default 127.0.0.1.
            baud: Default 115200.
            check: Raise `NotMet` unless the result is `ok`.
        """
        return cast(
            results.Checkup,
            self._call("doctor", results.Checkup, check, {"listen": listen, "baud": baud}),
        )

    def erase_flash(
        self,
        at: str | int | None = None,
        length: int | str | None = None,
        *,
        all: bool = False,
        check: bool = True,
    ) -> results.Erased:
        """Erase exactly this range of flash. The firmware restarts.

        Args:
            at: An address, symbol[+offset], file.c:42 or C expression.
            length: In bytes.
            all: All flash but UICR, OTP and option bytes.
            check: Raise `NotMet` unless the result is `ok`.
        """
        return cast(
            results.Erased,
            self._call(
                "erase_flash",
                results.Erased,
                check,
                {"at": at, "length": length, "all": all, "board": self.name},
            ),
        )

    def evaluate(
        self,
        expressions: str | Sequence[str],
        *,
        frame: int | str | None = None,
        task: str | None = None,
        dump: FilePath | None = None,
        check: bool = True,
    ) -> results.Evaluation:
        """Show variables and C expressions. Globals can be read while the core runs.

        Args:
            expressions: As cfg->pins[2].mode, 'uart.c'::count, buffer[8:16] or $pc.
            frame: From `backtrace`. Default 0.
            task: RTOS task name or number.
            dump: Read this dump (label or path).
            check: Raise `NotMet` unless the result is `ok`.
        """
        return cast(
            results.Evaluation,
            self._call(
                "evaluate",
                results.Evaluation,
                check,
                {
                    "expressions": expressions,
                    "frame": frame,
                    "task": task,
                    "dump": dump,
                    "board": self.name,
                },
            ),
        )

    def find_symbol(
        self, query: str | int, *, limit: int = 30, dump: FilePath | None = None, check: bool = True
    ) -> results.Symbols:
        """Look up a function and its source, a variable, address or line. Needs no board.

        Args:
            query: A name, a glob (uart_*), an address or file.c:42.
            limit: Default 30.
            dump: Read this dump (label or path).
            check: Raise `NotMet` unless the result is `ok`.
        """
        return cast(
            results.Symbols,
            self._call(
                "find_symbol",
                results.Symbols,
                check,
                {"query": query, "limit": limit, "dump": dump, "board": self.name},
            ),
        )

    def halt(self, *, check: bool = True) -> results.Ran:
        """Stop the core and freeze its watchdogs. Motors, radios and USB may not survive a stop.

        Args:
            check: Raise `NotMet` unless the result is `ok`.
        """
        return cast(results.Ran, self._call("halt", results.Ran, check, {"board": self.name}))

    def learn_boot(
        self,
        path: FilePath | None = None,
        *,
        anchors: str | Sequence[str] | None = None,
        check: bool = True,
    ) -> results.Learned:
        """Keep a good Linux boot as `read_boot`'s reference, or teach it stages and crashes.

        Args:
            path: A log. Default: the current boot.
            anchors: Each STAGE=LINE or crash=LINE; STAGE= forgets one.
            check: Raise `NotMet` unless the result is `ok`.
        """
        return cast(
            results.Learned,
            self._call(
                "learn_boot",
                results.Learned,
                check,
                {"path": path, "anchors": anchors, "board": self.name},
            ),
        )

    def list_rtos_tasks(self, *, dump: FilePath | None = None, check: bool = True) -> results.Tasks:
        """List FreeRTOS tasks: state, priority, stack margin, what each waits on; and free heap.
        Needs no halt.

        Args:
            dump: Read this dump (label or path).
            check: Raise `NotMet` unless the result is `ok`.
        """
        return cast(
            results.Tasks,
            self._call("list_rtos_tasks", results.Tasks, check, {"dump": dump, "board": self.name}),
        )

    def mark_timeline(
        self, label: str = "mark", *, new_boot: bool = False, check: bool = True
    ) -> results.Marked:
        """Put a label in the timeline, and return its cursor.

        Args:
            label: Default mark.
            new_boot: Also begin a new boot log.
            check: Raise `NotMet` unless the result is `ok`.
        """
        return cast(
            results.Marked,
            self._call(
                "mark_timeline",
                results.Marked,
                check,
                {"label": label, "new_boot": new_boot, "board": self.name},
            ),
        )

    def monitor(
        self,
        source: str,
        *,
        on: bool = True,
        core_hz: int | str | None = None,
        scvd: FilePath | Sequence[FilePath] | None = None,
        threshold: str | float | None = None,
        interval_s: float | None = None,
        check: bool = True,
    ) -> results.Monitored:
        """Start or stop logging a live source to `timeline`, without halting.

        Args:
            source: rtt, swo, evr (Event Recorder), a C expression, an instrument, or
                psu.ch1.current.
            on: Default true.
            core_hz: For swo: the core clock.
            scvd: For evr: .scvd files.
            threshold: A reading that crosses it is an event.
            interval_s: Between logged readings.
            check: Raise `NotMet` unless the result is `ok`.
        """
        return cast(
            results.Monitored,
            self._call(
                "monitor",
                results.Monitored,
                check,
                {
                    "source": source,
                    "on": on,
                    "core_hz": core_hz,
                    "scvd": scvd,
                    "threshold": threshold,
                    "interval_s": interval_s,
                    "board": self.name,
                },
            ),
        )

    def option_bytes(
        self,
        settings: str | Sequence[str] | None = None,
        *,
        check_only: bool = False,
        check: bool = True,
    ) -> results.Protection:
        """Show an STM32's option bytes, which needs no grant, or change the named ones. A change
        first says what it costs, keeps every other option, resets the chip and reads back.

        Args:
            settings: NAME=VALUE, such as RDP=1 or nRST_STOP=0.
            check_only: Only say what it would cost.
            check: Raise `NotMet` unless the result is `ok`.
        """
        return cast(
            results.Protection,
            self._call(
                "option_bytes",
                results.Protection,
                check,
                {"settings": settings, "check_only": check_only, "board": self.name},
            ),
        )

    @overload
    def plan_flash(
        self,
        image: FilePath | None = None,
        *,
        hex: str | bytes | None = None,
        address: str | int | None = None,
        part: Literal["loader", "full", "kernel"],
        check: bool = True,
    ) -> results.ToolPlanned: ...
    @overload
    def plan_flash(
        self,
        image: FilePath | None = None,
        *,
        hex: str | bytes | None = None,
        address: str | int | None = None,
        check: bool = True,
    ) -> results.Planned: ...
    def plan_flash(
        self,
        image: FilePath | None = None,
        *,
        hex: str | bytes | None = None,
        address: str | int | None = None,
        part: Literal["loader", "full", "kernel"] | None = None,
        check: bool = True,
    ) -> results.ToolPlanned | results.Planned:
        """Show what `program_flash` would erase and write, and the grant it needs.

        Args:
            image: ELF, HEX, S-record or BIN. Default: the board's.
            hex: Bytes, in place of `image`.
            address: Where a BIN or `hex` belongs.
            part: Needed on a Linux board.
            check: Raise `NotMet` unless the result is `ok`.
        """
        return cast(
            results.ToolPlanned | results.Planned,
            self._call(
                "plan_flash",
                results.ToolPlanned | results.Planned,
                check,
                {"image": image, "hex": hex, "address": address, "part": part, "board": self.name},
            ),
        )

    @overload
    def program_flash(
        self,
        image: FilePath | None = None,
        *,
        hex: str | bytes | None = None,
        address: str | int | None = None,
        part: Literal["loader", "full", "kernel"] | None = None,
        expect: str | None = None,
        timeout_s: float = 10,
        build: Literal[True],
        keil: bool = False,
        check: bool = True,
    ) -> results.BuiltAndFlashed: ...
    @overload
    def program_flash(
        self,
        image: FilePath | None = None,
        *,
        hex: str | bytes | None = None,
        address: str | int | None = None,
        part: Literal["loader", "full", "kernel"],
        expect: str | None = None,
        timeout_s: float = 10,
        keil: bool = False,
        check: bool = True,
    ) -> results.ToolFlashed: ...
    @overload
    def program_flash(
        self,
        image: FilePath | None = None,
        *,
        hex: str | bytes | None = None,
        address: str | int | None = None,
        expect: str | None = None,
        timeout_s: float = 10,
        keil: bool = False,
        check: bool = True,
    ) -> results.Flashed: ...
    def program_flash(
        self,
        image: FilePath | None = None,
        *,
        hex: str | bytes | None = None,
        address: str | int | None = None,
        part: Literal["loader", "full", "kernel"] | None = None,
        expect: str | None = None,
        timeout_s: float = 10,
        build: bool = False,
        keil: bool = False,
        check: bool = True,
    ) -> results.BuiltAndFlashed | results.ToolFlashed | results.Flashed:
        """Flash an image, keeping all other bytes; verify, reset and run. A crash before `expect`
        is met is diagnosed.

        Args:
            image: ELF, HEX, S-record or BIN. Default: the board's.
            hex: Bytes, in place of `image`.
            address: Where a BIN or `hex` belongs.
            part: Needed on a Linux board.
            expect: Then wait for this output (regex or plain text), or 'fault' for a crash.
            timeout_s: For `expect`. Default 10.
            build: Build first.
            keil: Download through UV4.
            check: Raise `NotMet` unless the result is `ok`.
        """
        return cast(
            results.BuiltAndFlashed | results.ToolFlashed | results.Flashed,
            self._call(
                "program_flash",
                results.BuiltAndFlashed | results.ToolFlashed | results.Flashed,
                check,
                {
                    "image": image,
                    "hex": hex,
                    "address": address,
                    "part": part,
                    "expect": expect,
                    "timeout_s": timeout_s,
                    "build": build,
                    "keil": keil,
                    "board": self.name,
                },
            ),
        )

    def read_boot(
        self,
        path: FilePath | None = None,
        *,
        boot: int | None = None,
        show: Literal["summary", "crashes", "unclassified", "differences", "boots"] = "summary",
        reference: FilePath | None = None,
        check: bool = True,
    ) -> results.BootReport:
        """Explain a Linux boot: stages, crashes, and where it departs from a good one.

        Args:
            path: A saved log; needs no board.
            boot: A number; 0 is the latest, -1 the one before.
            show: Default summary.
            reference: A good boot's log.
            check: Raise `NotMet` unless the result is `ok`.
        """
        return cast(
            results.BootReport,
            self._call(
                "read_boot",
                results.BootReport,
                check,
                {
                    "path": path,
                    "boot": boot,
                    "show": show,
                    "reference": reference,
                    "board": self.name,
                },
            ),
        )

    def read_capture(
        self,
        path: FilePath,
        *,
        decode: str | None = None,
        plot: bool = False,
        channels: str | Sequence[str] | None = None,
        window: str | None = None,
        check: bool = True,
    ) -> results.CaptureAnswer:
        """Measure or decode a saved capture.

        Args:
            path: .sr, VCD, or Saleae or scope CSV.
            decode: A sigrok decoder, as uart:rx=D0:baudrate=9600, i2c or spi:cpha=1.
            plot: Add a PNG.
            channels: Default: all.
            window: As 1.5ms..2ms.
            check: Raise `NotMet` unless the result is `ok`.
        """
        return cast(
            results.CaptureAnswer,
            self._call(
                "read_capture",
                results.CaptureAnswer,
                check,
                {
                    "path": path,
                    "decode": decode,
                    "plot": plot,
                    "channels": channels,
                    "window": window,
                },
            ),
        )

    def read_instrument(
        self,
        name: str | None = None,
        quantities: str | Sequence[str] | None = None,
        *,
        check: bool = True,
    ) -> results.Measured | results.Described:
        """Measure with a supply, meter, scope or pin monitor. With no `quantities`, show its
        abilities and settings.

        Args:
            name: The instrument, if several.
            quantities: As ch1.current.
            check: Raise `NotMet` unless the result is `ok`.
        """
        return cast(
            results.Measured | results.Described,
            self._call(
                "read_instrument",
                results.Measured | results.Described,
                check,
                {"name": name, "quantities": quantities},
            ),
        )

    def read_memory(
        self,
        at: str | int,
        length: int | str | None = None,
        *,
        width: int | None = None,
        format: Literal["dump", "text", "bin", "hex"] = "dump",
        find: str | None = None,
        path: FilePath | None = None,
        dump: FilePath | None = None,
        check: bool = True,
    ) -> results.MemoryRead:
        """Read, search or export memory, also while the core runs. Over 4,096 bytes go to a file.

        Args:
            at: An address, symbol[+offset], file.c:42 or C expression.
            length: In bytes. Default: the symbol's size, or 64.
            width: Access size: 8, 16 or 32 bits.
            format: bin and hex (Intel HEX) save a file. Default dump.
            find: Bytes ("de ad"), a word ("0xdeadbeef") or "text:WORDS".
            path: A new file in the project.
            dump: Read this dump (label or path).
            check: Raise `NotMet` unless the result is `ok`.
        """
        return cast(
            results.MemoryRead,
            self._call(
                "read_memory",
                results.MemoryRead,
                check,
                {
                    "at": at,
                    "length": length,
                    "width": width,
                    "format": format,
                    "find": find,
                    "path": path,
                    "dump": dump,
                    "board": self.name,
                },
            ),
        )

    def read_peripheral(
        self,
        name: str | None = None,
        *,
        describe: bool = False,
        dump: FilePath | None = None,
        check: bool = True,
    ) -> results.PeripheralRead:
        """Decode a peripheral, register or field, also while the core runs. A register that reading
        disturbs is skipped unless named, which needs a write grant.

        Args:
            name: RCC, RCC.CR or RCC.CR.HSEON. Default: list them.
            describe: Layout only; needs no probe.
            dump: Read this dump (label or path).
            check: Raise `NotMet` unless the result is `ok`.
        """
        return cast(
            results.PeripheralRead,
            self._call(
                "read_peripheral",
                results.PeripheralRead,
                check,
                {"name": name, "describe": describe, "dump": dump, "board": self.name},
            ),
        )

    def read_registers(
        self,
        groups: Literal["core", "fpu", "mpu", "fault", "cycles"]
        | Sequence[Literal["core", "fpu", "mpu", "fault", "cycles"]]
        | None = None,
        *,
        task: str | None = None,
        dump: FilePath | None = None,
        check: bool = True,
    ) -> results.Registers:
        """Read and decode a halted core's registers. fault and cycles need no halt.

        Args:
            groups: Default core.
            task: RTOS task name or number.
            dump: Read this dump (label or path).
            check: Raise `NotMet` unless the result is `ok`.
        """
        return cast(
            results.Registers,
            self._call(
                "read_registers",
                results.Registers,
                check,
                {"groups": groups, "task": task, "dump": dump, "board": self.name},
            ),
        )

    def reset(
        self,
        method: Literal["system", "hardware", "soft", "relay", "power"] | None = None,
        *,
        into: Literal["run", "shell", "uboot", "maskrom", "recovery", "halt"] = "run",
        timeout_s: float = 120.0,
        check: bool = True,
    ) -> results.Ran | results.Restarted:
        """Reset the board; on Linux, wait for the boot. Wipes out a crash: `diagnose` first.

        Args:
            method: Default: system; on Linux the first of soft, relay, power.
            into: halt stops at the first instruction. Default run.
            timeout_s: For Linux to boot. Default 120.
            check: Raise `NotMet` unless the result is `ok`.
        """
        return cast(
            results.Ran | results.Restarted,
            self._call(
                "reset",
                results.Ran | results.Restarted,
                check,
                {"method": method, "into": into, "timeout_s": timeout_s, "board": self.name},
            ),
        )

    def resume(
        self, until: str | int | None = None, *, timeout_s: float | None = None, check: bool = True
    ) -> results.Ran:
        """Let the core run, and report where it stops. After the timeout it runs on.

        Args:
            until: A function, file.c:42 or address.
            timeout_s: Default 10 with `until`, 2 with breakpoints.
            check: Raise `NotMet` unless the result is `ok`.
        """
        return cast(
            results.Ran,
            self._call(
                "resume",
                results.Ran,
                check,
                {"until": until, "timeout_s": timeout_s, "board": self.name},
            ),
        )

    def run_command(
        self,
        command: str,
        *,
        timeout_s: float = 30,
        at: Literal["linux", "uboot"] = "linux",
        check: bool = True,
    ) -> results.CommandResult:
        """Run a command on a Linux board, logging in if needed. Gives output and exit status. The
        directory and exports persist; stdin is empty.

        Args:
            command: Shell or U-Boot syntax.
            timeout_s: Default 30.
            at: Where the board must be. Default linux.
            check: Raise `NotMet` unless the result is `ok`.
        """
        return cast(
            results.CommandResult,
            self._call(
                "run_command",
                results.CommandResult,
                check,
                {"command": command, "timeout_s": timeout_s, "at": at, "board": self.name},
            ),
        )

    def run_script(
        self,
        path: FilePath | None = None,
        *,
        script: str | None = None,
        check_only: bool = False,
        check: bool = True,
    ) -> results.ScriptOutcome:
        """Run a J-Link Commander or OpenOCD script, all checked and authorised first.

        Args:
            path: Its file.
            script: Or its text.
            check_only: Only list each step's effect.
            check: Raise `NotMet` unless the result is `ok`.
        """
        return cast(
            results.ScriptOutcome,
            self._call(
                "run_script",
                results.ScriptOutcome,
                check,
                {"path": path, "script": script, "check_only": check_only, "board": self.name},
            ),
        )

    def save_dump(
        self,
        label: str | None = None,
        *,
        halt: bool = False,
        replace: bool = False,
        check: bool = True,
    ) -> results.SavedDump:
        """Save registers, memory and ELF under a label that reads take as `dump`, even after a
        reset or rebuild. Halts only a crashed core.

        Args:
            label: Default: the time.
            halt: Halt a running core too, for its registers.
            replace: Overwrite this label.
            check: Raise `NotMet` unless the result is `ok`.
        """
        return cast(
            results.SavedDump,
            self._call(
                "save_dump",
                results.SavedDump,
                check,
                {"label": label, "halt": halt, "replace": replace, "board": self.name},
            ),
        )

    def send_console(
        self,
        text: str | None = None,
        *,
        hex: str | bytes | None = None,
        ending: Literal["lf", "cr", "crlf", "none"] = "lf",
        channel: int | str | None = None,
        expect: str | None = None,
        timeout_s: float = 10,
        check: bool = True,
    ) -> results.Sent:
        """Type a line or raw bytes at the board's console or RTT, and show the reply.

        Args:
            text: The line.
            hex: Or raw bytes.
            ending: Added if `text` has none. Default lf.
            channel: An RTT channel. Default without a console: 0.
            expect: Then wait for this output (regex or plain text), or 'fault' for a crash.
            timeout_s: Default 10.
            check: Raise `NotMet` unless the result is `ok`.
        """
        return cast(
            results.Sent,
            self._call(
                "send_console",
                results.Sent,
                check,
                {
                    "text": text,
                    "hex": hex,
                    "ending": ending,
                    "channel": channel,
                    "expect": expect,
                    "timeout_s": timeout_s,
                    "board": self.name,
                },
            ),
        )

    def send_scpi(
        self, name: str | None = None, command: str | None = None, *, check: bool = True
    ) -> results.ScpiAnswer:
        """Send raw SCPI, bypassing the limits. Prefer `set_instrument`.

        Args:
            name: The instrument, if several.
            command: One line, as *IDN?
            check: Raise `NotMet` unless the result is `ok`.
        """
        return cast(
            results.ScpiAnswer,
            self._call("send_scpi", results.ScpiAnswer, check, {"name": name, "command": command}),
        )

    def set_breakpoint(
        self,
        at: str | int | None = None,
        *,
        on: Literal["execute", "read", "write", "access", "fault", "reset"] = "execute",
        condition: str | None = None,
        length: int | str | None = None,
        check: bool = True,
    ) -> results.BreakpointSet:
        """Stop the core at a place, on access to a variable, or on a fault or reset. Lasts through
        resets and new builds.

        Args:
            at: A function, file.c:42, address or variable.
            on: fault and reset need no `at`. Default execute.
            condition: In C. Each check halts briefly.
            length: Bytes to watch. Default: the variable's, or 4.
            check: Raise `NotMet` unless the result is `ok`.
        """
        return cast(
            results.BreakpointSet,
            self._call(
                "set_breakpoint",
                results.BreakpointSet,
                check,
                {"at": at, "on": on, "condition": condition, "length": length, "board": self.name},
            ),
        )

    def set_instrument(
        self,
        name: str | None = None,
        settings: str | Sequence[str] | Mapping[str, str | float] | None = None,
        *,
        check: bool = True,
    ) -> results.Adjusted:
        """Change an instrument's settings, within the project's limits, and read them back.

        Args:
            name: The instrument, if several.
            settings: As ch1.voltage=3.3 or ch1.output=on, in SI units.
            check: Raise `NotMet` unless the result is `ok`.
        """
        return cast(
            results.Adjusted,
            self._call(
                "set_instrument", results.Adjusted, check, {"name": name, "settings": settings}
            ),
        )

    def set_server(
        self,
        kind: Literal["gdb", "rpc"],
        *,
        on: bool = True,
        port: int | None = None,
        check: bool = True,
    ) -> results.Serving:
        """Open or close a loopback port for GDB or JSON-RPC, with your rights.

        Args:
            kind: Its protocol.
            on: Default true.
            port: 0 for any.
            check: Raise `NotMet` unless the result is `ok`.
        """
        return cast(
            results.Serving,
            self._call(
                "set_server",
                results.Serving,
                check,
                {"kind": kind, "on": on, "port": port, "board": self.name},
            ),
        )

    def set_switch(
        self,
        name: str,
        state: Literal["press", "release", "pulse", "on", "off", "read"],
        *,
        check: bool = True,
    ) -> results.Switched:
        """Work a board's relay or outlet. To restart it, prefer `reset`.

        Args:
            name: As reset, power or maskrom.
            state: Power takes on, off or pulse.
            check: Raise `NotMet` unless the result is `ok`.
        """
        return cast(
            results.Switched,
            self._call(
                "set_switch",
                results.Switched,
                check,
                {"name": name, "state": state, "board": self.name},
            ),
        )

    def status(
        self,
        show: Literal["boards", "memory", "config", "policy"] = "boards",
        *,
        check: bool = True,
    ) -> results.Status:
        """Show what each board and instrument is doing. Answers even while a probe hangs.

        Args:
            show: memory is the memory map; policy, the grants. Default boards.
            check: Raise `NotMet` unless the result is `ok`.
        """
        return cast(
            results.Status,
            self._call("status", results.Status, check, {"show": show, "board": self.name}),
        )

    def step(
        self,
        by: Literal["instruction", "line", "over", "out"] = "line",
        count: int | str = 1,
        *,
        trace: bool = False,
        timeout_s: float = 10,
        check: bool = True,
    ) -> results.Ran:
        """Step a halted core. Interrupts wait, except within a call or loop run at full speed.

        Args:
            by: line enters calls; over does not. Default line.
            count: Default 1.
            trace: List the lines passed.
            timeout_s: Default 10.
            check: Raise `NotMet` unless the result is `ok`.
        """
        return cast(
            results.Ran,
            self._call(
                "step",
                results.Ran,
                check,
                {
                    "by": by,
                    "count": count,
                    "trace": trace,
                    "timeout_s": timeout_s,
                    "board": self.name,
                },
            ),
        )

    def test_board(
        self,
        checks: Literal[
            "probe", "core", "flash", "elf", "console", "linux", "switches", "relay", "wiring"
        ]
        | Sequence[
            Literal[
                "probe", "core", "flash", "elf", "console", "linux", "switches", "relay", "wiring"
            ]
        ]
        | None = None,
        *,
        check: bool = True,
    ) -> results.Checks:
        """First contact: check the links, core, flash and ELF. By default halts and resets nothing.

        Args:
            checks: relay and wiring reset the board, and run only if named.
            check: Raise `NotMet` unless the result is `ok`.
        """
        return cast(
            results.Checks,
            self._call("test_board", results.Checks, check, {"checks": checks, "board": self.name}),
        )

    def timeline(
        self,
        *,
        sources: str | Sequence[str] | None = None,
        since: int | str | None = None,
        boot: int | None = None,
        pattern: str | None = None,
        limit: int | str = 50,
        check: bool = True,
    ) -> results.Timeline:
        """Show console lines, crashes, edges, readings and calls in order: the latest, or those
        after `since`.

        Args:
            sources: console, core, probe, operation, or a monitor, board or instrument.
            since: A cursor from an earlier result.
            boot: A number; 0 is the latest, -1 the one before.
            pattern: A regex or plain text.
            limit: Default 50.
            check: Raise `NotMet` unless the result is `ok`.
        """
        return cast(
            results.Timeline,
            self._call(
                "timeline",
                results.Timeline,
                check,
                {
                    "sources": sources,
                    "since": since,
                    "boot": boot,
                    "pattern": pattern,
                    "limit": limit,
                    "board": self.name,
                },
            ),
        )

    def transfer_dap(
        self, transfers: str | Sequence[str], *, check: bool = True
    ) -> results.Accesses:
        """Read and write raw DP and AP registers, even on a locked chip.

        Args:
            transfers: As DPIDR, AP1.0xFC or AP0.TAR=0x20000000.
            check: Raise `NotMet` unless the result is `ok`.
        """
        return cast(
            results.Accesses,
            self._call(
                "transfer_dap",
                results.Accesses,
                check,
                {"transfers": transfers, "board": self.name},
            ),
        )

    def unlock(self, *, check_only: bool = False, check: bool = True) -> results.Protection:
        """Lift a chip's read protection, which ERASES ALL ITS FLASH. It first says what is lost.

        Args:
            check_only: Only say what it would cost.
            check: Raise `NotMet` unless the result is `ok`.
        """
        return cast(
            results.Protection,
            self._call(
                "unlock", results.Protection, check, {"check_only": check_only, "board": self.name}
            ),
        )

    def verify_memory(
        self,
        against: FilePath | None = None,
        *,
        at: str | int | None = None,
        length: int | str | None = None,
        hex: str | bytes | None = None,
        dump: FilePath | None = None,
        check: bool = True,
    ) -> results.Verified | results.Changes:
        """Compare memory with an image, or list the variables changed since a dump. Never halts.

        Args:
            against: An image or a dump. Default: the board's image.
            at: Where to start, or where a BIN belongs.
            length: In bytes.
            hex: Or the bytes expected at `at`.
            dump: Read this dump (label or path).
            check: Raise `NotMet` unless the result is `ok`.
        """
        return cast(
            results.Verified | results.Changes,
            self._call(
                "verify_memory",
                results.Verified | results.Changes,
                check,
                {
                    "against": against,
                    "at": at,
                    "length": length,
                    "hex": hex,
                    "dump": dump,
                    "board": self.name,
                },
            ),
        )

    @overload
    def wait_for(
        self,
        pattern: str | None = None,
        *,
        state: Literal[
            "running",
            "halted",
            "crashed",
            "active",
            "login",
            "uboot",
            "booting",
            "maskrom",
            "off",
            "hung",
            "disconnected",
            "unknown",
        ]
        | None = None,
        event: Literal["fault", "reset", "stop", "link_lost", "edge", "threshold"] | None = None,
        source: str | None = None,
        since: int | str | None = None,
        job: str,
        timeout_s: float = 10,
        check: bool = True,
    ) -> results.Searched | results.CaptureAnswer: ...
    @overload
    def wait_for(
        self,
        pattern: str | None = None,
        *,
        state: Literal[
            "running",
            "halted",
            "crashed",
            "active",
            "login",
            "uboot",
            "booting",
            "maskrom",
            "off",
            "hung",
            "disconnected",
            "unknown",
        ]
        | None = None,
        event: Literal["fault", "reset", "stop", "link_lost", "edge", "threshold"] | None = None,
        source: str | None = None,
        since: int | str | None = None,
        timeout_s: float = 10,
        check: bool = True,
    ) -> results.Waited: ...
    def wait_for(
        self,
        pattern: str | None = None,
        *,
        state: Literal[
            "running",
            "halted",
            "crashed",
            "active",
            "login",
            "uboot",
            "booting",
            "maskrom",
            "off",
            "hung",
            "disconnected",
            "unknown",
        ]
        | None = None,
        event: Literal["fault", "reset", "stop", "link_lost", "edge", "threshold"] | None = None,
        source: str | None = None,
        since: int | str | None = None,
        job: str | None = None,
        timeout_s: float = 10,
        check: bool = True,
    ) -> results.Searched | results.CaptureAnswer | results.Waited | Result:
        """Wait for output, a state, an event or a job. Looks back to the last change to the board,
        and ends early on a crash.

        Args:
            pattern: Output: a regex or plain text.
            state: Of the board.
            event: edge and threshold are for instruments.
            source: Only this source or instrument.
            since: A cursor from an earlier result.
            job: The job that a long call returned.
            timeout_s: Default 10.
            check: Raise `NotMet` unless the result is `ok`.
        """
        return cast(
            results.Searched | results.CaptureAnswer | results.Waited | Result,
            self._call(
                "wait_for",
                results.Searched | results.CaptureAnswer | results.Waited | Result,
                check,
                {
                    "pattern": pattern,
                    "state": state,
                    "event": event,
                    "source": source,
                    "since": since,
                    "job": job,
                    "timeout_s": timeout_s,
                    "board": self.name,
                },
            ),
        )

    def write_memory(
        self,
        at: str | int,
        hex: str | bytes | None = None,
        *,
        words: str | int | Sequence[str | int] | None = None,
        check: bool = True,
    ) -> results.MemoryWritten:
        """Write to RAM or a register. For flash, use `program_flash`.

        Args:
            at: An address, symbol[+offset], file.c:42 or C expression.
            hex: Bytes in address order, such as "de ad".
            words: Or 32-bit values, as 0x1234.
            check: Raise `NotMet` unless the result is `ok`.
        """
        return cast(
            results.MemoryWritten,
            self._call(
                "write_memory",
                results.MemoryWritten,
                check,
                {"at": at, "hex": hex, "words": words, "board": self.name},
            ),
        )

    def write_value(
        self, target: str, value: str | float, *, frame: int | str | None = None, check: bool = True
    ) -> results.ValueWritten:
        """Set a variable or a register, and show its old and new value.

        Args:
            target: A variable, a part of one, $r0 or GPIOA.ODR.ODR5.
            value: In C: 42, 1.5, MODE_FAST, &buffer or "text".
            frame: From `backtrace`. Default 0.
            check: Raise `NotMet` unless the result is `ok`.
        """
        return cast(
            results.ValueWritten,
            self._call(
                "write_value",
                results.ValueWritten,
                check,
                {"target": target, "value": value, "frame": frame, "board": self.name},
            ),
        )


class InstrumentMethods(Device):
    @overload
    def capture(
        self,
        *,
        channels: str | Sequence[str] | None = None,
        rate: str | float | None = None,
        duration: str | float | None = None,
        trigger: str | None = None,
        decode: str | None = None,
        plot: bool = False,
        until: str | None = None,
        arm: Literal[True],
        disarm: bool = False,
        timeout_s: float | None = None,
        check: bool = True,
    ) -> results.Armed: ...
    @overload
    def capture(
        self,
        *,
        channels: str | Sequence[str] | None = None,
        rate: str | float | None = None,
        duration: str | float | None = None,
        trigger: str | None = None,
        decode: str | None = None,
        plot: bool = False,
        until: str | None = None,
        disarm: Literal[True],
        timeout_s: float | None = None,
        check: bool = True,
    ) -> results.Armed: ...
    @overload
    def capture(
        self,
        *,
        channels: str | Sequence[str] | None = None,
        rate: str | float | None = None,
        duration: str | float | None = None,
        trigger: str | None = None,
        decode: str | None = None,
        plot: bool = False,
        until: str,
        timeout_s: float | None = None,
        check: bool = True,
    ) -> results.Searched: ...
    @overload
    def capture(
        self,
        *,
        channels: str | Sequence[str] | None = None,
        rate: str | float | None = None,
        duration: str | float | None = None,
        trigger: str | None = None,
        decode: str | None = None,
        plot: bool = False,
        timeout_s: float | None = None,
        check: bool = True,
    ) -> results.CaptureAnswer: ...
    def capture(
        self,
        *,
        channels: str | Sequence[str] | None = None,
        rate: str | float | None = None,
        duration: str | float | None = None,
        trigger: str | None = None,
        decode: str | None = None,
        plot: bool = False,
        until: str | None = None,
        arm: bool = False,
        disarm: bool = False,
        timeout_s: float | None = None,
        check: bool = True,
    ) -> results.Armed | results.Searched | results.CaptureAnswer | Result:
        """Record and measure signals with a logic analyser, oscilloscope or spectrum analyser.

        Args:
            channels: Default: all named ones.
            rate: Samples a second, as 4MHz.
            duration: As 100ms.
            trigger: As TX=falling.
            decode: A sigrok decoder, as uart:rx=D0:baudrate=9600, i2c or spi:cpha=1.
            plot: Add a PNG.
            until: Repeat until a decode `error`, or a pulse under this (2us).
            arm: Return a job once armed; act, then `wait_for` it.
            disarm: End an armed capture.
            timeout_s: For a trigger. Default 30; armed, 120.
            check: Raise `NotMet` unless the result is `ok`.
        """
        return cast(
            results.Armed | results.Searched | results.CaptureAnswer | Result,
            self._call(
                "capture",
                results.Armed | results.Searched | results.CaptureAnswer | Result,
                check,
                {
                    "channels": channels,
                    "rate": rate,
                    "duration": duration,
                    "trigger": trigger,
                    "decode": decode,
                    "plot": plot,
                    "until": until,
                    "arm": arm,
                    "disarm": disarm,
                    "timeout_s": timeout_s,
                    "name": self.name,
                },
            ),
        )

    def connect(self, *, check: bool = True) -> results.Connected | results.InstrumentLinked:
        """Attach to an instrument, or a board and its console, with no reset or halt. Other calls
        do this by themselves, except after `disconnect`, with a GDB server, which halts it, or for
        a farm's place, which this acquires or queues for.

        Args:
            check: Raise `NotMet` unless the result is `ok`.
        """
        return cast(
            results.Connected | results.InstrumentLinked,
            self._call(
                "connect",
                results.Connected | results.InstrumentLinked,
                check,
                {"instrument": self.name},
            ),
        )

    def disconnect(self, *, check: bool = True) -> results.Disconnected | results.InstrumentLinked:
        """Free an instrument, or a board's probe, console and place, for other tools, until
        `connect`. A core stays running or halted as it is.

        Args:
            check: Raise `NotMet` unless the result is `ok`.
        """
        return cast(
            results.Disconnected | results.InstrumentLinked,
            self._call(
                "disconnect",
                results.Disconnected | results.InstrumentLinked,
                check,
                {"instrument": self.name},
            ),
        )

    def read_instrument(
        self, quantities: str | Sequence[str] | None = None, *, check: bool = True
    ) -> results.Measured | results.Described:
        """Measure with a supply, meter, scope or pin monitor. With no `quantities`, show its
        abilities and settings.

        Args:
            quantities: As ch1.current.
            check: Raise `NotMet` unless the result is `ok`.
        """
        return cast(
            results.Measured | results.Described,
            self._call(
                "read_instrument",
                results.Measured | results.Described,
                check,
                {"quantities": quantities, "name": self.name},
            ),
        )

    def send_scpi(self, command: str | None = None, *, check: bool = True) -> results.ScpiAnswer:
        """Send raw SCPI, bypassing the limits. Prefer `set_instrument`.

        Args:
            command: One line, as *IDN?
            check: Raise `NotMet` unless the result is `ok`.
        """
        return cast(
            results.ScpiAnswer,
            self._call(
                "send_scpi", results.ScpiAnswer, check, {"command": command, "name": self.name}
            ),
        )

    def set_instrument(
        self,
        settings: str | Sequence[str] | Mapping[str, str | float] | None = None,
        *,
        check: bool = True,
    ) -> results.Adjusted:
        """Change an instrument's settings, within the project's limits, and read them back.

        Args:
            settings: As ch1.voltage=3.3 or ch1.output=on, in SI units.
            check: Raise `NotMet` unless the result is `ok`.
        """
        return cast(
            results.Adjusted,
            self._call(
                "set_instrument", results.Adjusted, check, {"settings": settings, "name": self.name}
            ),
        )

    @overload
    def wait_for(
        self,
        pattern: str | None = None,
        *,
        event: Literal["fault", "reset", "stop", "link_lost", "edge", "threshold"] | None = None,
        since: int | str | None = None,
        job: str,
        timeout_s: float = 10,
        check: bool = True,
    ) -> results.Searched | results.CaptureAnswer: ...
    @overload
    def wait_for(
        self,
        pattern: str | None = None,
        *,
        event: Literal["fault", "reset", "stop", "link_lost", "edge", "threshold"] | None = None,
        since: int | str | None = None,
        timeout_s: float = 10,
        check: bool = True,
    ) -> results.Waited: ...
    def wait_for(
        self,
        pattern: str | None = None,
        *,
        event: Literal["fault", "reset", "stop", "link_lost", "edge", "threshold"] | None = None,
        since: int | str | None = None,
        job: str | None = None,
        timeout_s: float = 10,
        check: bool = True,
    ) -> results.Searched | results.CaptureAnswer | results.Waited | Result:
        """Wait for output, a state, an event or a job. Looks back to the last change to the board,
        and ends early on a crash.

        Args:
            pattern: Output: a regex or plain text.
            event: edge and threshold are for instruments.
            since: A cursor from an earlier result.
            job: The job that a long call returned.
            timeout_s: Default 10.
            check: Raise `NotMet` unless the result is `ok`.
        """
        return cast(
            results.Searched | results.CaptureAnswer | results.Waited | Result,
            self._call(
                "wait_for",
                results.Searched | results.CaptureAnswer | results.Waited | Result,
                check,
                {
                    "pattern": pattern,
                    "event": event,
                    "since": since,
                    "job": job,
                    "timeout_s": timeout_s,
                    "source": self.name,
                },
            ),
        )
