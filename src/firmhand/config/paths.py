"""Where things are kept."""

import contextlib
import hashlib
import os
from pathlib import Path

PROJECT_FILE = "firmhand.toml"
TARGET_FILE = ".target.toml"
RUNTIME_FOLDER = ".firmhand"
RPC_FILE = "rpc.json"


def find_project(start: Path) -> Path:
    """The nearest folder, from `start` upwards, that has a project file; or else `start`."""
    start = start.resolve()
    return next((folder for folder in (start, *start.parents) if project_files(folder)), start)


def project_files(folder: Path) -> list[Path]:
    return [folder / name for name in (PROJECT_FILE, TARGET_FILE) if (folder / name).is_file()]


def runtime_folder(project: Path) -> Path:
    folder = project / RUNTIME_FOLDER
    folder.mkdir(exist_ok=True)
    if not (ignore := folder / ".gitignore").exists() or not ignore.stat().st_size:
        with contextlib.suppress(OSError):  # a full disk leaves it empty, for the next time
            ignore.write_text("*\n")
    return folder


def user_folder(purpose: str) -> Path:
    """A folder outside every repository, for what a project must not be able to bring along."""
    folder = _home("user_state_path") / purpose
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def user_file() -> Path:
    return _home("user_config_path") / "config.toml"


def _home(kind: str) -> Path:
    if override := os.environ.get("FIRMHAND_HOME"):
        return Path(override)
    import platformdirs  # not on the path of a warm command

    return Path(getattr(platformdirs, kind)("firmhand", appauthor=False))


def file_name_for(identity: object) -> str:
    return hashlib.sha256(os.fsencode(str(identity))).hexdigest()[:20]


def shown(path: Path, project: Path) -> str:
    """A path as results and the project file write it."""
    return (path.relative_to(project) if path.is_relative_to(project) else path).as_posix()


def write_atomically(path: Path, content: bytes, mode: int = 0o666) -> None:
    """Readers see the old file or the new one, also after a kill or with a full disk."""
    from firmhand.system import replace_file  # not on the path of a warm command

    temporary = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
    try:
        with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        replace_file(temporary, path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        temporary.unlink(missing_ok=True)
