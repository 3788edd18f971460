"""A shell as process 1, with neither /proc nor /dev: where one goes when a boot fails."""

from tests.support.labs import board_table
from tests.support.linux import BOOT_TIMEOUT_S, linux_board


def test_commands_run_and_leave_nothing_behind(lab):
    with linux_board(powered=False, kernel_arguments="'rdinit=/bin/busybox sh'") as board:
        lab.write(board_table(**board.settings))
        lab.allowed = {"write"}
        lab.timeline()
        board.power(True)
        assert lab.wait_for(pattern="job control", timeout_s=BOOT_TIMEOUT_S).ok
        assert "getty" in lab.run_command(command="/bin/busybox cat /etc/inittab").text
        assert "exit status 1" in lab.run_command(command="[ -f /dev/null ]").text

        long = lab.send_console(text="for n in 1 2 3 4 5 6 7 8 9; do echo n$n; done", expect="n9")
        assert "| n1\n" not in long.text
        since = long.data["expect"]["more_since"]
        assert f"since={since})" in long.text and "| n1\n" in lab.timeline(since=since).text
