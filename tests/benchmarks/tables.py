"""Print figures as the manual has them."""


def figure(value):
    """Three digits are more than a second run would repeat."""
    rounded = float(f"{value:.3g}")
    return (
        f"{rounded:,.0f}" if rounded >= 100 else f"{value:.2g}" if rounded < 10 else f"{value:.0f}"
    )


def print_table(headings, rows):
    """Each row is a label, and then numbers, text or None."""
    print(f"\n| {' | '.join(headings)} |\n|---|{'--:|' * (len(headings) - 1)}")
    for row in rows:
        cells = [each if isinstance(each, str) else figure(each) if each else "" for each in row]
        print(f"| {' | '.join(cells)} |", flush=True)
