"""Finds the parts of a report's page."""


def section(page, title):
    return page.locator("section").filter(has=page.get_by_role("heading", name=title)).last
