"""What can go wrong in a simulator."""


class SimulatorError(Exception):
    """The simulator cannot start or go on. The message is for the user."""


class BusError(Exception):
    """Nothing answers at an address, or it refuses the access."""

    def __init__(self, address: int) -> None:
        super().__init__(f"bus error at {address:#010x}")
        self.address = address
