"""Draws the lines that `make bench` prints as an SVG: python -m bench.plot < figures > docs/performance.svg"""

import json
import sys

PANELS = {"seconds": "Seconds", "requests_a_pod": "API requests a pod", "mib": "Memory, MiB"}
COLOURS = {"podmuster": "#0b7285", "peer": "#adb5bd"}
LEFT, PANEL, BAR, ROW = 95, 235, 170, 44


def svg(rows, peer_name):
    rows = [row for row in rows if row["subject"] in COLOURS]
    loads = list(dict.fromkeys(row["load"] for row in rows))
    height = 65 + ROW * len(loads)
    yield f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {LEFT + PANEL * len(PANELS)} {height}"'
    yield ' font-family="sans-serif" font-size="12"><rect width="100%" height="100%" fill="white"/>'
    for position, load in enumerate(loads):
        yield f'<text x="10" y="{54 + ROW * position}">{load}</text>'
    for panel, (field, title) in enumerate(PANELS.items()):
        x, largest = LEFT + PANEL * panel, max(row[field] for row in rows)
        yield f'<text x="{x}" y="20" font-weight="bold">{title}</text>'
        for row in rows:
            y = 34 + ROW * loads.index(row["load"]) + 16 * list(COLOURS).index(row["subject"])
            width = max(round(BAR * row[field] / largest), 1)
            yield f'<rect x="{x}" y="{y}" width="{width}" height="14" fill="{COLOURS[row["subject"]]}"/>'
            yield f'<text x="{x + width + 5}" y="{y + 11}">{row[field]:.3g}</text>'
    for position, (name, colour) in enumerate(zip(("podmuster", peer_name), COLOURS.values(), strict=True)):
        yield f'<rect x="{LEFT + 110 * position}" y="{height - 24}" width="14" height="14" fill="{colour}"/>'
        yield f'<text x="{LEFT + 110 * position + 20}" y="{height - 13}">{name}</text>'
    yield "</svg>"


if __name__ == "__main__":
    print(
        *svg([json.loads(line) for line in sys.stdin if line.startswith("{")], " ".join(sys.argv[1:]) or "peer"),
        sep="\n",
    )
