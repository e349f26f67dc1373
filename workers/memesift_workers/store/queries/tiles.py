"""SQL for showing a file or a copy group by one of its posts, which may have other pictures too."""

SHOWN_COLUMNS = "items.*, is_sealed(items), shown.image"
WORDS = "coalesce(items.images->shown.image->>'caption', items.caption, items.text)"
TILE_COLUMNS = f"{SHOWN_COLUMNS}, {WORDS} AS words"


def one_post_showing(condition: str) -> str:
    """Return the joins that give one row of `items` whose row of `shown_pictures` meets a test."""
    return f"""
        JOIN LATERAL (SELECT item_key, image FROM shown_pictures WHERE {condition} LIMIT 1) AS shown
        ON true JOIN items ON items.key = shown.item_key"""
