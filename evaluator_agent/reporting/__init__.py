"""Renders a report. `content` turns it into an `outline`, which `terminal`, `markdown` and `page` each display."""
