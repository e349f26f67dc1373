"""Every metric, declared once."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from prometheus_client import Counter, Gauge, Histogram

if TYPE_CHECKING:
    from memesift_workers.domain.posts import Post

STEPS = ("fetch", "lookup", "decode", "ocr", "models", "group", "locked", "policy", "store")
_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)

MESSAGES = Counter("memesift_messages", "Messages settled, from the topic or the API.")
VERDICTS = Counter("memesift_verdicts", "New revisions stored.", ["status", "action"])
REJECTIONS = Counter("memesift_rejections", "Messages that became dead letters.", ["code"])
PICTURES = Counter(
    "memesift_pictures", "Pictures judged, by whether their bytes were seen before.", ["seen"]
)
PUBLISHED = Counter("memesift_published", "Records that the relay has published.", ["topic"])
OVERSIZED = Counter(
    "memesift_oversized",
    "Records too large for their topic, which were `shortened` or `dropped`.",
    ["topic", "outcome"],
)
OUTAGES = Counter("memesift_outage_retries", "Batches tried again because a server was away.")
REFUSALS = Counter(
    "memesift_console_refusals", "Requests answered with 429 because their lane was full.", ["lane"]
)
STEP_SECONDS = Histogram(
    "memesift_step_seconds",
    "Time in a step: for each picture in `decode`, `ocr` and `policy`, else for each call. "
    "`locked` is the part of `group` in which workers take turns.",
    ["step"],
    buckets=_SECONDS,
)
RULES_FIRED = Counter(
    "memesift_rules_fired", "New revisions that a rule fired on, in shadow too.", ["rule", "action"]
)
REMOVALS_CAPPED = Counter(
    "memesift_removals_capped", "Removals sent to review because a rule had met its cap.", ["rule"]
)
QUEUE = Gauge("memesift_queue_cards", "Cards that wait for a moderator.")
AGREEMENT = Gauge(
    "memesift_agreement", "Of a week's decisions on what rules flagged, the share that removed."
)
AUDIT_MISSES = Gauge("memesift_audit_misses", "Of a month's answered audits, the share removed.")
DRIFT = Gauge("memesift_score_drift", "A risk's mean today, less the week before's.", ["risk"])
RETRAINED = Gauge(
    "memesift_last_retrain_timestamp_seconds",
    "When the last retrain began, by its outcome.",
    ["outcome"],
)
PARKED = Gauge(
    "memesift_parked", "Messages set aside, for a slow `address` or a `heavy` picture.", ["kind"]
)
PARKED_AGE = Gauge("memesift_parked_age_seconds", "Age of the oldest of those, or 0.", ["kind"])
LAG = Gauge("memesift_consumer_lag", "Messages that the consumer group has not yet committed.")
OLDEST_UNJUDGED = Gauge(
    "memesift_oldest_unjudged_seconds",
    "Age of the oldest of those, or 0. Take the workers' greatest.",
)
INBOX = Gauge("memesift_inbox_messages", "Messages from `/api/messages` that wait for a worker.")
INBOX_AGE = Gauge("memesift_inbox_age_seconds", "Age of the oldest of those, or 0.")
OUTBOX_AGE = Gauge("memesift_outbox_age_seconds", "Age of the oldest unpublished record, or 0.")
WEBHOOK_ATTEMPTS = Counter(
    "memesift_webhook_attempts",
    "Requests to each webhook, by its number, which were `ok` or `failed`.",
    ["webhook", "outcome"],
)
WEBHOOK_AGE = Gauge(
    "memesift_webhook_age_seconds",
    "Age of the oldest verdict that waits for a webhook, or 0.",
    ["webhook"],
)
SERVER_UP = Gauge(
    "memesift_server_up", "1 while `kafka` answers, or while `postgres` takes writes.", ["server"]
)
READY = Gauge(
    "memesift_worker_ready",
    "1 while this worker is in the consumer group, is not stuck, and has both servers up.",
)

# A series that appears only with its first event hides that event from `rate`.
for _step in STEPS:
    STEP_SECONDS.labels(_step)
for _action in ("allow", "review", "remove"):
    VERDICTS.labels("ok", _action)


def count_revisions(posts: Iterable["Post"]) -> None:
    for post in posts:
        VERDICTS.labels(post.finding.status, post.finding.action).inc()
        for fired in post.fired:
            RULES_FIRED.labels(fired.rule, "shadow" if fired.shadow else fired.action).inc()
            if fired.is_capped:
                REMOVALS_CAPPED.labels(fired.rule).inc()
