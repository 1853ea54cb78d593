"""Reads GET /activities a page at a time."""
from __future__ import annotations

from collections.abc import Sequence

from .connection.session import Session
from .errors import ServiceError
from .fields import Record

PAGE_SIZE = 2000


def read_page(session: Session, terms: Sequence[tuple[str, str]], size: int = PAGE_SIZE) -> Record:
    """Asks for less if the site allows only short answers."""
    while True:
        try:
            return session.call("GET", "activities", query=[*terms, ("limit", str(size))])
        except ServiceError as error:
            if size <= 1 or "limits.listed_entries" not in str(error):
                raise
            size //= 2


def list_activities(
    session: Session, terms: Sequence[tuple[str, str]], limit: int | None = None, after: str | None = None
) -> list[Record]:
    found: list[Record] = []
    size = PAGE_SIZE
    while True:
        if limit is not None:
            size = min(size, limit - len(found))
        cursor = [] if after is None else [("after", after)]
        page = read_page(session, [*terms, *cursor], size)
        found += page["activities"]
        after = page.get("nextCursor")
        if after is None or len(found) == limit:
            return found
        size = len(page["activities"]) or size


def list_elements(session: Session, array_id: int) -> list[Record]:
    """In the order of their indexes. An element that was run again is there as its latest run."""
    elements = list_activities(session, [("latestOf", str(array_id))])
    return sorted(elements, key=lambda element: int(element["arrayIndex"]))
