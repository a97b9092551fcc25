"""The values that every client writes and expects. plant_test.go has the tables."""

import datetime as dt
import uuid
from decimal import Decimal

START = dt.datetime(2024, 1, 1)
READINGS = [(i % 2, START + dt.timedelta(seconds=i), float(i % 50)) for i in range(100)]
WARNINGS = [(ts, device, 0, "hot") for device, ts, degrees in READINGS if degrees > 40]

EVERY = {
    "b": True,
    "i2": -2,
    "i4": 40000,
    "i8": 5000000000,
    "f4": 1.5,
    "f8": 0.1,
    "n": Decimal("-1234.50"),
    "t": "it's 25 °C",
    "v": "pump",
    "d": dt.date(2024, 2, 29),
    "tm": dt.time(23, 59, 58),
    "ts": dt.datetime(2024, 2, 29, 12, 0, 0, 125000),
    "tz": dt.datetime(2024, 2, 29, 12, tzinfo=dt.timezone(dt.timedelta(hours=2))),
    "u": uuid.UUID("a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"),
    "bin": b"\x00\xff\\",
    "j": {"a": [1]},
    "jb": {"a": [1]},
}
NULLS = (None,) * len(EVERY)


def every(**changes):
    return tuple({**EVERY, **changes}.values())


def insert_every(placeholder):
    marks = ", ".join(placeholder.format(i + 1) for i in range(len(EVERY)))
    return f"INSERT INTO every VALUES ({marks})"


def same(got, want):
    assert got == want, f"\n got {got!r}\nwant {want!r}"


def refusal(kind, action):
    try:
        action()
    except kind as error:
        return error
    raise AssertionError(f"no {kind.__name__}")
