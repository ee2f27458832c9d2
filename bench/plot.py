"""Draws the table that `make bench` prints: python -m bench.plot < bench/README.md > bench/loads.svg"""

import sys

from bench import table

PANELS = [table.COLUMNS[field].title for field in ("seconds", "requests_a_pod", "mib")]
COLOURS = ("#0b7285", "#adb5bd")
LEFT, PANEL, BAR, ROW = 95, 235, 170, 44


def svg(subjects, loads):
    height = 65 + ROW * len(loads)
    yield f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {LEFT + PANEL * len(PANELS)} {height}"'
    yield ' font-family="sans-serif" font-size="12"><rect width="100%" height="100%" fill="white"/>'
    for row, load in enumerate(loads):
        yield f'<text x="10" y="{54 + ROW * row}">{load}</text>'
    for panel, title in enumerate(PANELS):
        cells = [[float(figure) for figure in each[title].split("/")] for each in loads.values()]
        x, largest = LEFT + PANEL * panel, max(map(max, cells))
        yield f'<text x="{x}" y="20" font-weight="bold">{title}</text>'
        for row, cell in enumerate(cells):
            for position, figure in enumerate(cell):
                y, width = 34 + ROW * row + 16 * position, max(round(BAR * figure / largest), 1)
                yield f'<rect x="{x}" y="{y}" width="{width}" height="14" fill="{COLOURS[position]}"/>'
                yield f'<text x="{x + width + 5}" y="{y + 11}">{figure:.3g}</text>'
    for position, name in enumerate(subjects):
        yield f'<rect x="{LEFT + 110 * position}" y="{height - 24}" width="14" height="14" fill="{COLOURS[position]}"/>'
        yield f'<text x="{LEFT + 110 * position + 20}" y="{height - 13}">{name}</text>'
    yield "</svg>"


if __name__ == "__main__":
    print(*svg(*table.parse(sys.stdin.read())), sep="\n")
