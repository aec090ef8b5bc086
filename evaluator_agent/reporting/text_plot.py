"""Draws a plot in characters, for the terminal and Markdown."""

from string import ascii_uppercase

from rich.cells import cell_len

from evaluator_agent.reporting.outline import Plot, with_colon

WIDTH, HEIGHT = 48, 11


def plot_lines(plot: Plot) -> tuple[list[str], list[str]]:
    """The drawing, in which each point is a letter and no text is the user's, and the key to the letters."""
    rows = [[" "] * (WIDTH + len(plot.points)) for _ in range(HEIGHT)]
    key = []
    for letter, point in zip(ascii_uppercase, plot.points, strict=False):
        cells = rows[round((1 - point.y) * (HEIGHT - 1))]
        # A point that falls on another stands beside it.
        cells[cells.index(" ", round(point.x * (WIDTH - 1)))] = letter
        key.append(f"{letter} = {with_colon(point.name, point.text)}")
    ticks = {0: "100%", HEIGHT // 2: "50%", HEIGHT - 1: "0%"}
    drawing = [f"{ticks.get(at, ''):>4} |{''.join(cells)}".rstrip() for at, cells in enumerate(rows)]
    axis = [f"{'':4} +{'-' * WIDTH}", f"{'':5}0{' ' * (WIDTH - cell_len(plot.x_end))}{plot.x_end}  {plot.x_title}"]
    return [plot.y_title, *drawing, *axis], key
