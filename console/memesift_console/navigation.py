"""The console's pages, as its menus list them."""

from typing import NamedTuple

from memesift_workers.store.users import Role, User


class Link(NamedTuple):
    name: str
    address: str
    role: Role = "viewer"


# A section opens at its first page that the user may see. Its other pages are tabs.
SECTIONS: dict[str, list[Link]] = {
    "Queue": [Link("Queue", "/")],
    "Search": [Link("Search", "/search")],
    "Reports": [Link("Trends", "/trends"), Link("Transparency", "/transparency")],
    "Rules": [
        Link("Policy", "/policy"),
        Link("Banks", "/banks"),
        Link("Word lists", "/lists"),
        Link("Rescore", "/rescore", "admin"),
    ],
    "Logs": [Link("Decisions", "/log"), Link("Changes", "/changes", "admin")],
    "Admin": [
        Link("Users", "/users", "admin"),
        Link("Webhooks", "/webhooks", "admin"),
        Link("Models", "/models", "admin"),
    ],
}


class Section(NamedTuple):
    name: str
    links: list[Link]
    current: Link | None
    """The page of this section that is open, or that the open page lies under."""


def sections_for(user: User, path: str) -> list[Section]:
    sections = []
    for name, every in SECTIONS.items():
        if links := [each for each in every if user.may(each.role)]:
            opened = (e for e in links if path == e.address or path.startswith(f"{e.address}/"))
            sections.append(Section(name, links, next(opened, None)))
    return sections
