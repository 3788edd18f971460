"""A board's place on a labgrid farm, as the project file describes it."""

import os
import re
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from firmhand.config.switches import SwitchConfig
from firmhand.config.values import FilePath, Line, Number, Table

_DEFAULT_PORT = 20408
_WEEK_S = 7 * 24 * 3600
_COORDINATOR = re.compile(r"(?P<host>\w[\w.-]*|\[[0-9a-f:.]+\])(:(?P<port>\d{1,5}))?")


def coordinator_address(text: str) -> str:
    """The same for each way of writing one."""
    found = _COORDINATOR.fullmatch(text.strip().lower())
    port = int(found["port"] or _DEFAULT_PORT) if found else 0
    if not found or not 0 < port < 65536:
        raise ValueError('must be "HOST" or "HOST:PORT"')
    return f"{'127.0.0.1' if found['host'] == 'localhost' else found['host']}:{port}"


def _place_name(name: str) -> str:
    if name.startswith("+") or "=" in name:  # labgrid would read a token, or a tag
        raise ValueError("must be the name of a place, with no = and no + in front")
    return name


class FarmConfig(Table):
    coordinator: Annotated[Line, AfterValidator(coordinator_address)] | None = None
    client: FilePath | None = None
    environment: FilePath | None = None

    @property
    def address(self) -> str:
        given = self.coordinator or os.environ.get("LG_COORDINATOR") or "127.0.0.1"
        try:
            return coordinator_address(given)
        except ValueError:
            return given  # whoever tries it reports that

    @property
    def client_programs(self) -> list[str]:
        return [f"{self.client} (as labgrid-client)"] if self.client else []

    @property
    def programs(self) -> list[str]:
        """An environment is one too, since it can import Python and name commands."""
        environment = [f"labgrid-client --config {self.environment}"] if self.environment else []
        return [*self.client_programs, *environment]


class PlaceConfig(FarmConfig):
    name: Annotated[Line, AfterValidator(_place_name)]
    console: Line | None = None  # these two are names of its resources
    debugger: Line | None = None
    wait_s: Annotated[Number, Field(ge=0, le=_WEEK_S)] = 600
    idle_s: Annotated[Number, Field(ge=1, le=_WEEK_S)] = 600

    @model_validator(mode="before")
    @classmethod
    def _from_a_name_alone(cls, given: Any) -> Any:
        return {"name": given} if isinstance(given, str) else given

    @property
    def identity(self) -> str:
        return f"place {self.name} at {self.address}"

    @property
    def farm(self) -> FarmConfig:
        """With nothing left to the variables of whichever process reads it later."""
        settings = {"client": self.client, "environment": self.environment}
        return FarmConfig.model_construct(None, coordinator=self.address, **settings)


class Hold(BaseModel):
    """One taking of a place. No other has the same `user`, so labgrid itself tells it from those
    of the same person, and refuses it once the place is somebody else's."""

    model_config = ConfigDict(frozen=True)

    board: str
    place: str
    farm: FarmConfig
    host: str
    user: str

    @property
    def owner(self) -> str:
        return f"{self.host}/{self.user}"

    def is_for(self, config: PlaceConfig | None) -> bool:
        if config is None:
            return False
        return (self.place, self.farm.model_dump()) == (config.name, config.farm.model_dump())


class PlaceSwitch(SwitchConfig):
    """A switch of any kind, which may be worked only while the hold lasts."""

    hold: Hold

    @property
    def commands(self) -> tuple[str, ...]:
        return *super().commands, *self.hold.farm.programs

    @property
    def identity(self) -> str:
        if not self.labgrid:
            return super().identity
        return f"{super().identity} of {self.hold.place} at {self.hold.farm.address}"
