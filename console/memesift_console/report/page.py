"""Render the HTML report, with its groups, charts and word clouds."""

import io
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import Connection, Row
from wordcloud import STOPWORDS, WordCloud

from memesift_console import charts
from memesift_console.report import statistics
from memesift_console.report.drawing import data_url
from memesift_console.report.file import render_file
from memesift_workers.domain.grouping.margins import HANDLE
from memesift_workers.store import previews
from memesift_workers.store.queries import reporting
from memesift_workers.store.queries.reporting import Meme

_GROUPS, _PICTURES = 20, 4
_SAMPLE = 30_000
_MOST_BARS = 60
_STEPS = [timedelta(minutes=each) for each in (1, 10, 60, 360, 1_440, 10_080, 43_200, 525_600)]
_WORD = re.compile(r"[a-z][a-z']{2,19}")
_STOP_WORDS = STOPWORDS | {word.replace("'", "") for word in STOPWORDS}


def report_page(connection: Connection, subject: str, paper_grouping: bool) -> str:
    """Render the report on the posts that `reporting` has gathered in this transaction."""
    totals = reporting.totals(connection)
    distinct = reporting.one_of_each_group(connection, _SAMPLE)
    if paper_grouping:
        statistics.check_chainable(reporting.count_files(connection))
        analyses, vectors = reporting.picture_vectors(connection)
        chains = statistics.chained(vectors).tolist()
        reporting.regroup(connection, dict(zip(analyses, chains, strict=True)))
    recent = totals.end - max((totals.end - totals.start) / 10, timedelta(minutes=1))
    largest, growing = (
        [
            _group(connection, each)
            for each in reporting.leading(connection, by, recent, n, _PICTURES)
        ]
        for by, n in (("size", _GROUPS), ("growth", _GROUPS // 2))
    )
    labels = [meme.labels for meme in distinct]
    return render_file(
        "report",
        subject=subject,
        totals=totals,
        drawn=len(distinct),
        paper_grouping=paper_grouping,
        largest=largest,
        growing=growing,
        recent=recent,
        emotions=_emotions(connection, totals.start, totals.end),
        clouds=_clouds(distinct),
        tests={label: statistics.association(label, labels) for label in statistics.MEMOTION},
    )


def _group(connection: Connection, group: Row) -> dict[str, Any]:
    """Add a caption, an emotion and embedded previews to a group's counts."""
    memes = reporting.memes(connection, group.analyses)
    jpegs = filter(None, (previews.read(connection, meme.image_sha256) for meme in memes))
    return group._asdict() | {
        "caption": memes[0].caption if memes else "",
        "emotion": memes[0].labels.get("emotion") if memes else None,
        "pictures": [data_url("jpeg", jpeg) for jpeg in jpegs],
    }


def _emotions(connection: Connection, start: datetime, end: datetime) -> charts.Chart:
    span = end - start
    step = next((each for each in _STEPS if span / each < _MOST_BARS), span / _MOST_BARS)
    start = start.replace(second=0, microsecond=0)
    counts = reporting.emotions(connection, start, step)
    return charts.counts("Posts by emotion", counts, start, end + timedelta.resolution, step)


def _clouds(memes: Sequence[Meme]) -> dict[str, tuple[str, list[str]]]:
    """Return each emotion's word cloud, as a data URL, and its five commonest words."""
    words: dict[str, Counter[str]] = defaultdict(Counter)
    for meme in memes:
        caption_words = set(_WORD.findall(HANDLE.sub(" ", meme.caption).lower())) - _STOP_WORDS
        words[meme.labels.get("emotion", "none")].update(sorted(caption_words))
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
                data_url("png", file.getvalue()),
                [word for word, _ in counts.most_common(5)],
            )
    return clouds
