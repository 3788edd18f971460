"""QEMU as the CPU, for fault behaviour that we did not write."""
