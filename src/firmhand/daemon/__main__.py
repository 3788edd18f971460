"""python -m firmhand.daemon PROJECT [--stay]"""

import logging
import math
import signal
import sys
from pathlib import Path

from firmhand import system
from firmhand.model.errors import FirmhandError, file_error


def main() -> None:
    with system.loading_for_good():
        from firmhand.daemon.server import IDLE_EXIT_S, Daemon
        from firmhand.daemon.succession import mark_children

    logging.basicConfig(format="%(asctime)s %(message)s")
    daemon = Daemon(Path(sys.argv[1]), math.inf if "--stay" in sys.argv[2:] else IDLE_EXIT_S)
    mark_children(Path(sys.argv[1]))
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: daemon.stop())
    system.share_one_heap()
    try:
        daemon.run()
    except FirmhandError as error:
        sys.exit(str(error))
    except OSError as error:
        sys.exit(str(file_error(error)))


if __name__ == "__main__":
    main()
