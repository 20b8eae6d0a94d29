"""The production database, in SQLite."""

import sqlite3
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path
from typing import Any

from lakemill.authoring.scaffold.example.dice import Dice

LOTS = 240
SCHEMA = """
drop table if exists Variety; drop table if exists Grower; drop table if exists SeedLot;
create table Variety (
    VarietyCode text primary key, Name text, Crop text, PricePerKg real, ChangedAt datetime
);
create table Grower (
    GrowerId integer primary key, FarmName text, Country text, Email text, IBAN text, Notes text
);
create table SeedLot (
    LotNo text primary key, VarietyCode text, GrowerId integer, HarvestDate text,
    GrossKg real, TareKg real, Status text, UpdatedAt datetime
);
"""
VARIETIES = (
    ("MZ-101", "Aurelo", "Maize", 6.40),
    ("MZ-204", "Brenta", "corn", 7.15),
    ("mz-310 ", "Calido", "Mais", 6.85),
    ("WH-011", "Dorwin", "Wheat", 0.92),
    ("WH-027", "Elmar", "WHEAT", 0.88),
    ("BA-005", "Fenja", "Barley", 0.79),
    ("SF-140", "Girasa", "Sunflower", 14.50),
    ("RS-072", "Hanko", "Rapeseed", 18.20),
)
FARMS = (
    ("hof  lindenau", "DE"),
    ("GUT BIRKENFELD", "de"),
    ("Ferme Des Aulnes", "FR"),
    ("domaine beaupré ", "FR "),
    ("Polderhoeve", "NL"),
    ("Søndergård", "DK"),
    ("Agro Wierzbno", "PL"),
    ("cascina verde", "IT"),
    ("Mühlbachhof", "AT"),
    ("Tiszapart Farm", "HU"),
)
# The ERP's forms check little. These are the mistakes of a season, by the lot's serial number.
MISTAKES: dict[int, dict[str, Any]] = {
    17: {"GrossKg": 12_400_000.0},
    58: {"GrossKg": 8_950_000.0},
    73: {"HarvestDate": "31.09.2025"},
    101: {"VarietyCode": "MZ-999"},
    140: {"GrowerId": 11},
    166: {"Status": "Cancelled"},
    199: {"LotNo": "L25O199"},
}


def lot_number(serial: int) -> str:
    return f"L25{serial:04}"


def _varieties(day: int) -> list[tuple[Any, ...]]:
    rows: list[tuple[Any, ...]] = [(*variety, "2025-01-06 08:00:00") for variety in VARIETIES]
    if day == 2:
        rows[0] = (*VARIETIES[0][:3], 6.90, "2025-12-01 08:00:00")
    return rows


def _growers(day: int) -> list[tuple[Any, ...]]:
    farms = [*FARMS, ("Vega Del Duero", "ES")] if day == 2 else FARMS
    return [
        (number, name, country, "ask at the office" if number == 7 else f"farm{number}@example.com",
         f"XX00{number * 7919:018}", "")
        for number, (name, country) in enumerate(farms, 1)
    ]  # fmt: skip


def _lots(day: int) -> list[dict[str, Any]]:
    dice, lots = Dice(1), []
    for serial in range(1, LOTS + (13 if day == 2 else 1)):
        harvested = date(2025, 7, 14) + timedelta(serial // 4)
        variety = dice.pick(VARIETIES)[0]
        lot = {
            "LotNo": dice.pick(("L", "L", "L", "l", "LOT-")) + lot_number(serial)[1:],
            "VarietyCode": dice.pick((variety, variety, variety.lower())),
            "GrowerId": dice.between(1, len(FARMS)),
            "HarvestDate": dice.pick((f"{harvested}", f"{harvested}", f"{harvested:%d.%m.%Y}")),
            "GrossKg": dice.between(60_000, 240_000) / 10,
            "TareKg": dice.pick((None, 120.0, 180.0, 240.5)),
            "Status": dice.pick(("Released", "released", "RELEASED", "Drying")),
            "UpdatedAt": f"{harvested + timedelta(1)} {dice.between(7, 17):02}:{dice.between(0, 59):02}:00",
        }
        lots.append(lot | MISTAKES.get(serial, {}))
    if day == 2:
        lots[17 - 1]["GrossKg"] = 12_400.0
        lots[30 - 1]["Status"] = "Cancelled"
        for lot in (lots[17 - 1], lots[30 - 1], *lots[LOTS:]):
            lot["UpdatedAt"] = "2025-12-01 09:30:00"
    return lots


def write_database(path: Path, day: int) -> None:
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript(SCHEMA)
        database.executemany("insert into Variety values (?, ?, ?, ?, ?)", _varieties(day))
        database.executemany("insert into Grower values (?, ?, ?, ?, ?, ?)", _growers(day))
        lots = [tuple(lot.values()) for lot in _lots(day)]
        database.executemany("insert into SeedLot values (?, ?, ?, ?, ?, ?, ?, ?)", lots)
