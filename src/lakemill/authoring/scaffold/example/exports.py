"""The files of the laboratory (German Excel) and of logistics (CSV and JSON Lines)."""

import json
from collections.abc import Iterable
from typing import Any

from lakemill.authoring.scaffold.example.dice import Dice
from lakemill.authoring.scaffold.example.erp import LOTS, lot_number

LAB_HEADER = "Probe;Partie;Prüfdatum;Keimfähigkeit;Feuchte;Labor"
LAB_MISTAKES = {
    12: {"germination": "940"},
    45: {"germination": "n/a"},
    88: {"date": "31.11.2025"},
    120: {"lab": "TEST"},
    121: {"lab": "TEST"},
    150: {"germination": "ca. 90"},
    # Sampled before production booked the lot, which it does on day 2.
    230: {"lot": lot_number(LOTS + 1)},
}
CUSTOMERS = (
    ("00101", "Nordsaat  Handel", "DE", "north"),
    ("00102", "Coopérative du Vexin", "fr", "west"),
    ("103", "Fenland Growers", "UK", "west"),
    ("00104", "Agrocentrum Łany", "PL", "east"),
    ("00105", "Consorzio Padano", "IT", "south"),
    ("106", "Jysk Frøhandel", "DK", "north"),
    ("00107", "Puszta Vetőmag", "Hungary", "east"),
    ("00900", "Trial station", "DE", "internal"),
)
SHIPMENT_MISTAKES: dict[int, dict[str, Any]] = {
    21: {"kg": -250},
    64: {"kg": "two pallets"},
    133: {"lot": None},
    170: {"kg": 750, "carrier": None},
}


def files(day: int) -> dict[str, bytes]:
    found = {
        "lab/keimung_2025-10.csv": _lab_file(_tests(range(1, 121), 10)),
        "lab/keimung_2025-11.csv": _lab_file(_tests(range(121, LOTS + 1), 11)),
        "logistics/customers.csv": _customers(day),
        "logistics/shipments/2025-10.jsonl": _shipments(range(1, 151), 10),
        "logistics/shipments/2025-11.jsonl": _shipments(range(151, 301), 11),
    }
    if day == 2:
        retest = f"P-0012;{lot_number(12)};02.12.2025;94,0;11,8;Göttingen"
        found["lab/keimung_2025-12.csv"] = _lab_file([retest, *_tests(range(LOTS + 2, LOTS + 13), 12)])
        found["logistics/shipments/2025-12.jsonl"] = _shipments(range(301, 341), 12)
    return found


def _tests(serials: Iterable[int], month: int) -> list[str]:
    dice, lines = Dice(month), []
    for serial in serials:
        moisture = f"{dice.between(9, 13)},{dice.between(0, 9)}"
        test = {
            "sample": f"P-{serial:04}",
            "lot": dice.pick(("L", "L", "L ", "Lot ")) + lot_number(serial)[1:],
            "date": f"{dice.between(1, 28):02}.{month}.2025",
            "germination": f"{dice.between(83, 98)},{dice.pick((0, 5))}",
            "moisture": "-" if serial % 37 == 0 else "15,2" if serial % 53 == 0 else moisture,
            "lab": dice.pick(("Göttingen", "Münster")),
        }
        lines.append(";".join((test | LAB_MISTAKES.get(serial, {})).values()))
    return lines


def _lab_file(lines: list[str]) -> bytes:
    return "\r\n".join([LAB_HEADER, *lines, ""]).encode("cp1252")


def _customers(day: int) -> bytes:
    rows = [list(customer) for customer in CUSTOMERS]
    if day == 2:
        rows[0][3], rows[6][2] = "east", "HU"
    return "\n".join(["Customer No,Name,Country,Region", *map(",".join, rows), ""]).encode("utf-8-sig")


def _shipments(serials: Iterable[int], month: int) -> bytes:
    dice, lines = Dice(100 + month), []
    for serial in serials:
        given = {
            "lot": lot_number(dice.between(1, LOTS)),
            "kg": dice.between(1, 36) * 25,
            "carrier": dice.pick(("Roadline", "Rail cargo", "Own fleet")),
        } | SHIPMENT_MISTAKES.get(serial, {})
        shipment = {
            "shipmentId": f"S{serial:05}",
            "customer": "107" if serial % 60 == 0 else dice.pick(CUSTOMERS[:6] + CUSTOMERS[7:])[0],
            "shippedAt": f"2025-{month}-{dice.between(2, 28):02}T{dice.between(6, 18):02}:15:00+01:00",
            "carrier": given.pop("carrier"),
            "item": given,
        }
        # The gateway sends some messages twice.
        lines += [json.dumps(shipment)] * (2 if serial % 97 == 0 else 1)
    return "\n".join([*lines, ""]).encode()
