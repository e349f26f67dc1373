"""Write the report."""

import base64
import io
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import Connection
from wordcloud import STOPWORDS, WordCloud

from memesift_console.charts import Chart, over_time
from memesift_console.rendering import HERE, TEMPLATES
from memesift_console.report import statistics
from memesift_workers.grouping.margins import MARK
from memesift_workers.store import previews, reporting
from memesift_workers.store.reporting import Meme, Post

_GROUPS, _PICTURES = 20, 4
_MOST_BARS = 60
_STEPS = [timedelta(minutes=each) for each in (1, 10, 60, 360, 1_440, 10_080, 43_200, 525_600)]
_WORD = re.compile(r"[a-z][a-z']{2,19}")
_DULL = STOPWORDS | {word.replace("'", "") for word in STOPWORDS}


def report_page(
    connection: Connection, posts: list[Post], subject: str, paper_grouping: bool
) -> str:
    first_of_group = {post.group: post.analysis for post in reversed(posts)}
    distinct = list(reporting.memes(connection, list(first_of_group.values())).values())
    groups = _groups(connection, posts, paper_grouping)
    start, end = min(post.time for post in posts), max(post.time for post in posts)
    recent = end - max((end - start) / 10, timedelta(minutes=1))
    growth = {
        id_: sum(post.time >= recent for post in own) for id_, own in groups.items() if len(own) > 1
    }
    largest = sorted(growth, key=lambda id_: -len(groups[id_]))[:_GROUPS]
    growing = sorted((id_ for id_ in growth if growth[id_] > 1), key=lambda id_: -growth[id_])[
        : _GROUPS // 2
    ]
    shown = {id_: _group(connection, groups[id_], growth[id_]) for id_ in {*largest, *growing}}
    labels = [meme.labels for meme in distinct]
    return TEMPLATES.get_template("report.html").render(
        subject=subject,
        styles=(HERE / "static/console.css").read_text("utf-8"),
        posts=len(posts),
        flagged=sum(post.flagged for post in posts),
        distinct=len(distinct),
        paper_grouping=paper_grouping,
        largest=[shown[id_] for id_ in largest],
        growing=[shown[id_] for id_ in growing],
        recent=recent,
        emotions=_emotions(posts, start, end),
        clouds=_clouds(distinct),
        tests={label: statistics.association(label, labels) for label in statistics.MEMOTION},
    )


def _groups(
    connection: Connection, posts: list[Post], paper_grouping: bool
) -> dict[int, list[Post]]:
    chain = {}
    if paper_grouping:
        analyses = sorted({post.analysis for post in posts})
        statistics.check_chainable(len(analyses))
        chained = statistics.chained(reporting.picture_vectors(connection, analyses))
        chain = dict(zip(analyses, chained.tolist(), strict=True))
    groups = defaultdict(list)
    for post in posts:
        groups[chain.get(post.analysis, post.group)].append(post)
    return groups


def _group(connection: Connection, posts: list[Post], growth: int) -> dict[str, Any]:
    files = list(dict.fromkeys(post.analysis for post in posts))
    memes = list(reporting.memes(connection, files[:_PICTURES]).values())
    jpegs = filter(None, (previews.read(connection, meme.image_sha256) for meme in memes))
    return {
        "size": len(posts),
        "growth": growth,
        "flagged": sum(post.flagged for post in posts),
        "caption": memes[0].caption,
        "emotion": posts[0].emotion,
        "pictures": [_address("jpeg", jpeg) for jpeg in jpegs],
    }


def _emotions(posts: list[Post], start: datetime, end: datetime) -> Chart:
    span = end - start
    step = next((each for each in _STEPS if span / each < _MOST_BARS), span / _MOST_BARS)
    start = start.replace(second=0, microsecond=0)
    counts = Counter((start + (p.time - start) // step * step, p.emotion or "none") for p in posts)
    return over_time("Posts by emotion", counts, start, end, step)


def _clouds(memes: Sequence[Meme]) -> dict[str, tuple[str, list[str]]]:
    """For each emotion: its cloud, and its commonest words."""
    words: dict[str, Counter[str]] = defaultdict(Counter)
    for meme in memes:
        own = set(_WORD.findall(MARK.sub(" ", meme.caption).lower())) - _DULL
        words[meme.labels.get("emotion", "none")].update(sorted(own))
    clouds = {}
    for emotion, counts in sorted(words.items()):
        if counts:
            cloud = WordCloud(
                width=480,
                height=260,
                max_words=50,
                background_color="white",
                colormap="Dark2",
                random_state=0,
            )
            file = io.BytesIO()
            cloud.generate_from_frequencies(counts).to_image().save(file, "PNG")
            clouds[emotion] = (
                _address("png", file.getvalue()),
                [word for word, _ in counts.most_common(5)],
            )
    return clouds


def _address(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
