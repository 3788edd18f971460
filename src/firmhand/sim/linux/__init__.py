"""A Linux board: U-Boot, a kernel and BusyBox in QEMU, behind ser2net and a relay."""
