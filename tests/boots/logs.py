"""Small logs, written for these tests in the shapes that the real programs print."""

from firmhand.console.boot import BootWatcher, analysis, saved

LOADER = """\
U-Boot SPL 2024.01 (Jan 08 2024 - 15:37:48 +0000)
Trying to boot from MMC1
NOTICE:  BL31: v2.10.0(release):v2.10.0
U-Boot 2024.01 (Jan 08 2024 - 15:37:48 +0000)
DRAM:  2 GiB
Hit any key to stop autoboot:  0
"""
KERNEL = """\
Starting kernel ...

[    0.000000] Booting Linux on physical CPU 0x0000000000 [0x410fd034]
[    0.000000] Kernel command line: console=ttyS0 root=/dev/mmcblk0p2 panic=5 oops=panic
[    0.412345] ramoops: using 0x10000@0x42ff0000, ecc: 0
[    0.912345] mmc0: new high speed SDHC card at address 59b4
[    1.012345] fec 30be0000.ethernet eth0: registered PHC device 0
[    1.112345] regulator vdd_soc: enabled
"""
USERSPACE = """\
[    1.500000] VFS: Mounted root (ext4 filesystem) on device 179:2.
[    1.600000] Freeing unused kernel memory: 2496K
Starting syslogd: OK
gateway login: \
"""
GOOD = LOADER + KERNEL + USERSPACE
AT_SHELL = GOOD + "root\nroot@gateway:~# "
NO_ROOT = """\
[    2.000000] VFS: Cannot open root device "mmcblk0p2" or unknown-block(0,0): error -6
[    2.100000] Kernel panic - not syncing: VFS: Unable to mount root fs on unknown-block(0,0)
[    2.100001] CPU: 0 PID: 1 Comm: swapper/0 Not tainted 6.6.0 #1
[    2.100002] Call trace:
[    2.100003]  dump_backtrace+0x90/0xe8
[    2.100004]  panic+0x310/0x378
[    2.100005]  mount_root_generic+0x230/0x318
[    2.100006] ---[ end Kernel panic - not syncing: VFS: Unable to mount root fs ]---
"""
OOPS = """\
[    9.000000] Unable to handle kernel NULL pointer dereference at virtual address 0000000000000008
[    9.000001] Internal error: Oops: 0000000096000004 [#1] PREEMPT SMP
[    9.000002] CPU: 1 UID: 0 PID: 212 Comm: insmod Tainted: G           O       6.12.0 #1
[    9.000003] pc : sensor_probe+0x1c/0x80 [sensor]
[    9.000004] Call trace:
[    9.000005]  sensor_probe+0x1c/0x80 [sensor]
[    9.000006]  really_probe+0x148/0x2b0
[    9.000007] ---[ end trace 0000000000000000 ]---
"""


def boots_in(text):
    content = text.encode() if isinstance(text, str) else text
    return analysis.read_boots(saved.split(content), BootWatcher())


def line_of(text, words):
    return text[: text.index(words)].count("\n") + 1
