"""Draws the C library's column of the first table in docs/reference/speed.md as SVG.

chart.py <docs/reference/speed.md >docs/reference/speed.svg
"""

import math
import re
import sys
from html import escape

ROW = re.compile(r"^\| (.+?) \| [^|]+ \| [\d.]+ (\S+) \(([\d.]+)\) \|", re.MULTILINE)
LABELS, EVEN, PER_DOUBLING, STEP = 300, 410, 70, 26

page = sys.stdin.read()
device = re.search(r"virtual machine with an (.+?)\s+and driver", page)[1]
table = re.search(r"(?:^\|.*\n)+", page, re.MULTILINE)[0]
rows = [
    (name, float(ratio) if unit.endswith("/s") else 1 / float(ratio))
    for name, unit, ratio in ROW.findall(table)
]
height = 70 + STEP * len(rows)
print(
    f'<svg xmlns="http://www.w3.org/2000/svg" width="800" height="{height}" '
    'font-family="sans-serif" font-size="13"><rect width="100%" height="100%" fill="white"/>\n'
    f'<text x="10" y="22" font-weight="bold">Speed through clserve, as a multiple of native OpenCL '
    f"on an {escape(device)} (log scale)</text>"
)
for index, (name, speed) in enumerate(rows):
    top, end = 40 + STEP * index, EVEN + PER_DOUBLING * math.log2(speed)
    print(
        f'<text x="{LABELS}" y="{top + 14}" text-anchor="end">{escape(name)}</text>'
        f'<rect x="{min(EVEN, end):.1f}" y="{top}" width="{abs(end - EVEN):.1f}" height="18" '
        f'fill="{"#2a7f62" if speed >= 1 else "#b5651d"}"/>'
        f'<text x="{max(EVEN, end) + 6:.1f}" y="{top + 14}">'
        f"{speed:.{1 if speed > 2 else 2}f} x</text>"
    )
print(
    f'<path d="M{EVEN} 34V{height - 28}" stroke="black"/>'
    f'<text x="{EVEN}" y="{height - 12}" text-anchor="middle">native</text></svg>'
)
