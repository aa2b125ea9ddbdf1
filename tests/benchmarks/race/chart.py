"""The README's bar chart."""
from html import escape

from tests.benchmarks.tables import figure

WIDTH, LABELS, LONGEST_BAR, ROW, TOP = 740, 280, 390, 24, 36
STYLE = """
text { font: 13px system-ui, sans-serif; fill: #1f2328 }
.title, .ours text { font-weight: 600 }
rect { fill: #9aa4ae } .ours rect { fill: #0c7d4f } .page { fill: #fff }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 }
  rect { fill: #6e7681 } .ours rect { fill: #44b78b } .page { fill: #0d1117 }
}
"""


def draw(title, bars):
    """Each bar is a label, a value, and whether it is ours."""
    bars = sorted(bars, key=lambda bar: -bar[1])
    height = TOP + ROW * len(bars) + 8
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" role="img">',
        f"<title>{escape(title)}</title><style>{STYLE}</style>",
        '<rect class="page" width="100%" height="100%"/>',
        f'<text class="title" x="{LABELS}" y="22">{escape(title)}</text>',
    ]
    for row, (label, value, is_ours) in enumerate(bars):
        length, side = value / bars[0][1] * LONGEST_BAR, "ours" if is_ours else "peer"
        lines.append(
            f'<g class="{side}" transform="translate(0 {TOP + row * ROW})">'
            f'<text x="{LABELS - 8}" y="14" text-anchor="end">{escape(label)}</text>'
            f'<rect x="{LABELS}" y="1" width="{length:.1f}" height="17"/>'
            f'<text x="{LABELS + length + 6:.1f}" y="14">{figure(value)}</text></g>'
        )
    return "\n".join([*lines, "</svg>\n"])
