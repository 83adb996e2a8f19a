"""A run on disk: its frames, what the policy made of each, and how it ended.

The file is an SQLite database of JPEG and JSON. Each frame is a transaction of its own, so a run that is killed at
any moment leaves every frame before the kill, and neither writing nor reading holds more than one frame in memory.
"""

import io
import json
import sqlite3
from contextlib import closing, suppress
from dataclasses import asdict, dataclass
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from PIL import Image

from labkit.core.arrays import Array
from labkit.core.errors import LabError, newer_format
from labkit.core.files import atomic_path
from labkit.core.images import check_image, load_image
from labkit.world.camera import Camera

if TYPE_CHECKING:
    from labkit.nav.navigator import Step

FORMAT = 1
APPLICATION_ID = int.from_bytes(b"LABK")
FOLDER, SUFFIX = Path("runs", "recordings"), ".run"
STORED_PX = 800  # a frame's longer side, at most
CUT_SHORT = "cut short: the program was killed, or is still running"
SCHEMA = f"""
    PRAGMA application_id = {APPLICATION_ID};
    PRAGMA user_version = {FORMAT};
    CREATE TABLE run (about TEXT, ending TEXT);
    CREATE TABLE frames (number INTEGER PRIMARY KEY, time_s REAL, facts TEXT, jpeg BLOB);
"""


class Recorder:
    """Use it in a `with` block: `add` each frame, and `end` with the reason. An exception is kept as the reason.

    where: a folder, in which the run is named after the time and the robot, or a file name that ends in .run.
        No file is ever replaced: a name that is taken gets a number. `path` is the name that was used.
    about: anything else that holds for the whole run, such as `goal` and `radius_m`.
    """

    def __init__(self, where: str | Path | None, robot: str, camera: Camera | None = None, **about: Any) -> None:
        now = datetime.now().astimezone()
        where = Path(where or FOLDER).expanduser()
        wanted = where if where.suffix == SUFFIX else where / f"{now:%Y-%m-%d_%H%M%S}_{robot}{SUFFIX}"
        about |= {"robot": robot, "camera": camera and asdict(camera), "began": now.isoformat(timespec="seconds")}
        self.path, self.frames, self._ended = _claim(wanted), 0, False
        with atomic_path(self.path) as scratch, closing(sqlite3.connect(scratch)) as database:
            database.execute("PRAGMA synchronous = OFF")
            database.executescript(SCHEMA)
            database.execute("INSERT INTO run VALUES (?, ?)", (_json(about), CUT_SHORT))
            database.commit()
        self._database = sqlite3.connect(self.path, isolation_level=None, check_same_thread=False)
        self._database.execute("PRAGMA synchronous = OFF")  # a control loop cannot wait for the disk

    def add(self, image: Array, time_s: float, step: "Step | None" = None, **facts: Any) -> None:
        """Keep a frame, with the navigator's step from it and any other numbers, arrays or text."""
        picture, jpeg = Image.fromarray(check_image(image)), io.BytesIO()
        facts["size"] = picture.size
        picture.thumbnail((STORED_PX, STORED_PX))
        picture.save(jpeg, "JPEG", quality=90, subsampling=0)
        if step is not None:
            facts |= {name: getattr(step, name) for name in ("turn_rad", "forward_m", "q_values", "arrived", "lost")}
            facts |= {name: getattr(step.maps, name) for name in ("collision", "goal", "distance")}
        self._write("INSERT INTO frames VALUES (?, ?, ?, ?)", self.frames, float(time_s), _json(facts), jpeg.getvalue())
        self.frames += 1

    def end(self, reason: str) -> None:
        """Say how the run ended. The first reason stands."""
        if not self._ended:
            self._write("UPDATE run SET ending = ?", reason)
            self._ended = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        with closing(self._database), suppress(LabError):  # a full disk must not hide the run's own error
            if isinstance(error, KeyboardInterrupt):
                self.end("interrupted")
            elif error is not None:
                self.end(str(error) if isinstance(error, LabError) else f"{type(error).__name__}: {error}")
            self.end("finished")

    def _write(self, statement: str, *values: Any) -> None:
        try:
            self._database.execute(statement, values)
        except sqlite3.Error as error:
            raise LabError(f"The recording {self.path} cannot be written: {error}.") from None


@dataclass(frozen=True, eq=False)
class Moment:
    """One recorded frame. `facts["size"]` is the (width, height) that the camera gave; `image` may be smaller."""

    time_s: float
    image: Array
    facts: dict[str, Any]  # lists of numbers come back as arrays


class Recording:
    """A recorded run, read from disk a frame at a time: `len(run)`, `run[-1]`, `for moment in run`."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser().resolve()
        if not self.path.is_file():
            raise LabError(f"There is no recording {path}.")
        if self._ask("PRAGMA application_id") != (APPLICATION_ID,):
            raise LabError(f"{self.path} is not a labkit recording.")
        if (version := self._ask("PRAGMA user_version")[0]) > FORMAT:
            raise newer_format(self.path, version, FORMAT)
        about, self.ending = self._ask("SELECT about, ending FROM run")
        self.about: dict[str, Any] = json.loads(about)
        self.camera = Camera(**self.about["camera"]) if self.about["camera"] else None
        (self._frames,) = self._ask("SELECT COALESCE(MAX(number) + 1, 0) FROM frames")

    def __len__(self) -> int:
        return self._frames

    def __getitem__(self, number: int) -> Moment:
        wanted = range(len(self))[number]
        time_s, facts, jpeg = self._ask("SELECT time_s, facts, jpeg FROM frames WHERE number = ?", wanted)
        arrays = {name: np.array(fact) if isinstance(fact, list) else fact for name, fact in json.loads(facts).items()}
        return Moment(time_s, load_image(jpeg), arrays)

    def track(self, name: str, most: int = 1000) -> Array:
        """One fact through the whole run, such as "pose", from at most `most` evenly spread frames."""
        numbers = range(0, len(self), len(self) // most + 1)
        every = (json.loads(self._ask("SELECT facts FROM frames WHERE number = ?", each)[0]) for each in numbers)
        return np.array([facts[name] for facts in every if facts.get(name) is not None])

    def __repr__(self) -> str:
        return f"<{self.path.name}: {len(self)} frames of {self.about['robot']}; {self.ending}>"

    def _ask(self, query: str, *values: Any) -> Any:
        try:
            with closing(sqlite3.connect(f"{self.path.as_uri()}?mode=rw", uri=True)) as database:
                row = database.execute(query, values).fetchone()  # "rw" lets SQLite undo a frame that a kill cut in two
        except sqlite3.Error as error:
            raise LabError(f"{self.path} is not a labkit recording, or is damaged ({error}).") from None
        if row is None:
            raise LabError(f"{self.path} is damaged: a part of it is missing.")
        return row


def _claim(wanted: Path) -> Path:
    """Create an empty file of this name, or of this name and the first number that is free."""
    wanted.parent.mkdir(parents=True, exist_ok=True)
    for number in count(1):
        path = wanted.with_stem(f"{wanted.stem}-{number}") if number > 1 else wanted
        with suppress(FileExistsError):
            path.touch(exist_ok=False)
            break
    return path


def _json(facts: dict[str, Any]) -> str:
    def plain(value: Any) -> Any:
        array = np.asarray(value)
        return (array.astype(float).round(5) if array.dtype.kind == "f" else array).tolist()

    return json.dumps(facts, default=plain, separators=(",", ":"))
