"""Write a count with its noun."""


def counted(count: int, thing: str) -> str:
    ending = "es" if thing.endswith(("s", "sh", "ch", "x")) else "s"
    return f"{count:,} {thing}{ending * (count != 1)}"
