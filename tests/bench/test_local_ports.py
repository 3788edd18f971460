"""Opening a serial port raises DTR, so a question about the past must not."""

import os

from tests.support.labs import board_table, eventually

PORT = "/dev/ptmx"  # opens as a serial port does, and nothing says that it has no DTR


def test_reading_the_past_leaves_a_port_shut_and_says_so(lab):
    lab.write(board_table(console=PORT))
    lab.mark_timeline(label="before")
    for answer in (lab.timeline(), lab.timeline(sources="console"), lab.read_boot()):
        assert "dut is not being logged" in answer.text and "`connect`" in answer.text
    assert "not being logged" not in lab.timeline(sources="operation").text
    assert f"console {PORT}: not open" in lab.status().text
    lab.connect()
    after = lab.timeline().text
    assert after.count("raises DTR") == 1 and "not being logged" not in after


def test_a_pseudo_terminal_has_no_dtr_and_is_opened(lab):
    ours, theirs = os.openpty()
    (link := lab.folder / "port").symlink_to(os.ttyname(theirs))
    lab.write(board_table(console=link))
    lab.timeline()
    os.write(ours, b"hello\n")
    eventually(lambda: "| hello" in lab.timeline().text)
    lab.disconnect()
    os.close(ours)
    os.close(theirs)
