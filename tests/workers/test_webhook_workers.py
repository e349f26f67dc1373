"""Real workers deliver through kills, and past a subscriber that hangs."""

import threading
from contextlib import closing

from memesift_workers.service.webhook_jobs import Dispatcher
from memesift_workers.webhooks import manage
from tests.harness import eventually
from tests.subscriber import Subscriber
from tests.webhook_kills import deliver_through_kills


def test_every_verdict_arrives_in_order_through_kills(bare_stream):
    deliver_through_kills(bare_stream, 500, workers=1, waits_for_leases=False)


def test_a_subscriber_that_hangs_delays_no_other(site):
    may_answer = threading.Event()
    with closing(Subscriber()) as hanging, closing(Subscriber()) as well:
        hanging.answer = lambda _: may_answer.wait() and 204
        for each in (hanging, well):
            each.secret = site.call(manage.add, "ann", each.url)[1]
        dispatcher = Dispatcher(site.database)
        for id_ in ("a", "b"):
            site.post(id_)
            site.published()
            eventually(lambda id_=id_: dispatcher.dispatch() or id_ in well.seen("id"), pause=0.02)
        assert site.column("SELECT failures FROM webhooks") == [0, 0] and not hanging.taken
        may_answer.set()
        eventually(lambda: hanging.seen("id") == ["a", "b"], pause=0.02)
