"""The judges' step for whole posts: score their words, and join those with their pictures."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from memesift_core.errors import Rejected
from memesift_workers.domain.analyses import Analysis
from memesift_workers.domain.content import Content, Picture, content_after
from memesift_workers.domain.events import Event
from memesift_workers.domain.grouping.text_waves import wave_key
from memesift_workers.domain.judgement import Judgement, WordScores, judge, texts_to_score
from memesift_workers.domain.posts import Post
from memesift_workers.ingest.analyze import pictures_of
from memesift_workers.ingest.fetch import Fetched
from memesift_workers.ingest.judges import Judges


@dataclass(frozen=True)
class Judged:
    """An event, with what the models made of its post. A delete has the event alone."""

    event: Event
    judgement: Judgement | None = None
    pictures: tuple[Picture, ...] | None = None
    """The event's own pictures."""
    content: Content | None = None
    """What was judged, which may be partly what the post held before."""
    wave: bytes | None = None

    def in_wave(self, groups: Mapping[bytes, int]) -> Judgement | None:
        """Return the judgement, with the copy group of its text if that is among these."""
        if not (self.judgement and self.wave and self.wave in groups):
            return self.judgement
        finding = self.judgement.finding.model_copy(update={"copy_group": groups[self.wave]})
        return replace(self.judgement, finding=finding)

    def is_stale(self, post: Post | None) -> bool:
        """Tell whether the post has changed in a way that the judgement depends on."""
        return bool(self.content and self.content != content_after(post, self.event, self.pictures))


def judge_posts(
    fetched: Sequence[Fetched],
    stored: Mapping[str, Post],
    analyses: Mapping[str, Analysis | Rejected],
    judges: Judges | None,
    scores: dict[str, WordScores | Rejected],
    awaiting_pictures: Collection[str] = (),
) -> list[Judged]:
    """Judge what each event would make of its stored post. Raises `Outage`.

    `scores` holds the texts that have been scored, and gains the others. `awaiting_pictures` are
    the ids that have a parked message. `judges` may be None if no event `needs_models`.
    """
    unscored = []
    for each in fetched:
        event, pictures = each.event, pictures_of(each, analyses)
        content = (
            content_after(stored.get(event.id), event, pictures) if _has_content(each) else None
        )
        unscored.append((event, pictures, content))
    texts = {
        text for event, _, content in unscored if content for text in texts_to_score(event, content)
    }
    if judges:
        scores |= judges.words(texts - scores.keys())
    judged = []
    for event, pictures, content in unscored:
        if content is None:
            judged.append(Judged(event))
            continue
        is_whole = pictures is not None or event.id not in awaiting_pictures
        judgement = judge(event, content, scores, judges.manifest if judges else None, is_whole)
        in_wave = is_whole and judgement.context and judgement.context.text_only
        wave = wave_key(content.text or "") if in_wave else None
        judged.append(Judged(event, judgement, pictures, content, wave))
    return judged


def needs_models(fetched: Fetched) -> bool:
    return _has_content(fetched) and not fetched.event.error


def _has_content(fetched: Fetched) -> bool:
    is_post = fetched.event.message.event == "post" or bool(fetched.pictures)
    return is_post and not fetched.is_barred
