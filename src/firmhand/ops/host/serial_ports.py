"""What `doctor` writes for USB serial ports that no board uses yet."""

import ipaddress
from dataclasses import dataclass

from firmhand.bench.discovery import find_ports
from firmhand.bench.linux.new_boards import NewBoard, plan_new_boards
from firmhand.config.paths import write_atomically
from firmhand.ops.arguments import bad_argument
from firmhand.ops.call import Call


@dataclass(frozen=True)
class HostSetup:
    new_boards: list[NewBoard]
    udev_file: str
    ser2net_file: str

    def text(self) -> str:
        return "\n".join(
            [
                "No board uses these ports yet:",
                *(
                    f'  {each.device} would be console = "{each.console}"'
                    for each in self.new_boards
                ),
                f"Copy {self.udev_file} to /etc/udev/rules.d/, and plug the adapter in again:",
                *(each.udev_rule.rstrip() for each in self.new_boards),
                f"Add {self.ser2net_file} to /etc/ser2net.yaml, and restart ser2net:",
                *(each.ser2net_block.rstrip() for each in self.new_boards),
            ]
        )


def write_host_setup(call: Call, listen: str, baud: int) -> HostSetup | None:
    try:
        # An IPv6 scope after % may be any text, so it has no place in a configuration file.
        address = ipaddress.ip_address(listen.strip().replace("%", "/"))
    except ValueError:
        raise bad_argument("`listen` must be an IP address, such as 127.0.0.1.") from None
    bench = call.bench
    boards = plan_new_boards(find_ports(), bench.config.boards.values(), address, baud)
    if not boards:
        return None
    udev, ser2net = bench.runtime / "99-firmhand.rules", bench.runtime / "ser2net.yaml"
    write_atomically(udev, "".join(each.udev_rule for each in boards).encode())
    write_atomically(ser2net, "\n".join(each.ser2net_block for each in boards).encode())
    return HostSetup(boards, call.shown(udev), call.shown(ser2net))
