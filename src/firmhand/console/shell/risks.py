"""What a command is known to do to a board. A best effort: a script can hide anything."""

import re

from firmhand.model.effects import Effect

_DEVICE = (
    r"/dev/(?:mmcblk|mtd|ubi|[shv]d[a-z]|xvd|nvme|nand|rknand|rkflash|md\d|dm-|root\b"
    r"|(?:block|disk|mapper)/)"
)
_FUSE_FILE = r"/(?:sys|dev)/[^\s>]*(?:otp|fuse|nvmem)"
_COPIES = r"\b(?:tee|cp|pv|shred)"
# Each run stops where another search would start, which keeps the time linear.
_WRITES_TO = rf"(?:\bof=|>\|? *|{_COPIES}\b(?:(?!{_COPIES} )[^;&|<\n])* (?=\S+ *(?:$|[;&|<>\n])))"
# Where a command starts, after any words that only run it.
_START = (
    r"(?:^|[;&|(){}`\n\r]|\b(?:then|else|do|if|while|until)\b| -c | -exec )[^\S\n\r]*"
    r"(?:(?:\w+=\S{0,4096}+|!|(?:[^\s;&|(){}`]*/)?"
    r"(?:sudo|doas|busybox|toybox|env|exec|eval|time|timeout|nohup|nice"
    r"|setsid|xargs|command)|-\S{1,4096}+|\d+[sm]?) +){0,8}(?:[\w./-]{0,200}/)?"
)
_FUSES = re.compile(
    _START + r"(?:fuse +(?:p|o|writebuff)|(?:\w{0,20}_)?(?:e?fuse|otp)\w* +(?:w|p|b|lock)"
    r"|stm32key +(?:\S+ +)?(?:fuse|close)|ahab_close|hab_close|zynqmp +efuse|flash_otp_(?:w|l|e)"
    r"|mmc +(?:hwpartition|rpmb +(?:key|write-key)|rst-function|hwreset|enh_area +set|gp +create"
    r"|write_reliability +set|bkops[-_]en))"
    rf"|{_WRITES_TO}{_FUSE_FILE}"
)
_STORAGE = re.compile(
    _START + r"(?:(?:savee\w*|save|eraseenv|erase|env +(?:save|erase)|fw_setenv|flashcp|flashrom"
    r"|flash_erase\w*|nandwrite|ubi(?:format|updatevol|mkvol|rmvol)|mtd_debug +(?:write|erase)"
    r"|mkfs[.\w]*|mke2fs|mkdosfs|mkswap|wipefs|blkdiscard|sysupgrade|swupdate|rauc +install"
    r"|fatwrite|ext4write|gzwrite)(?![\w-])"
    r"|(?:fdisk|sfdisk|sgdisk|parted)\b(?![^;&|\n]*(?: -[lpd]\b| --list| --dump| print))"
    r"|(?:mmc|sf|nand|mtd|ubi|usb|scsi|sata|nvme|ide|virtio|gpt|mbr|eeprom|onenand) +(?:-\w+ +)*"
    r"(?:write|erase|update|scrub|remove|create|partconf +\S+ +\d|bootpart))"
    rf"|{_WRITES_TO}{_DEVICE}"
)


def effect_of(command: str) -> Effect:
    plain = re.sub(r"[ \t]+", " ", re.sub(r"""\\\n|["'\\]""", "", command))
    if _FUSES.search(plain):
        return Effect.UNCHECKED
    return Effect.FLASH if _STORAGE.search(plain) else Effect.WRITE
