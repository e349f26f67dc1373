"""Workers and TorchServe replicas come and go under load."""

import subprocess
import threading
from contextlib import closing

from tests.balancer import Balancer
from tests.harness import COMMAND, Replica, environment, eventually
from tests.pictures import b64, encode, scenery


def test_adding_and_removing_a_worker_and_a_replica_loses_nothing(stack, replica, tmp_path):
    ids, stop = [], threading.Event()

    def post():
        while not stop.wait(0.25):
            picture = scenery(f"scaled {len(ids) % 20}", "MORE WORKERS NOW").resize(
                (200 + len(ids), 200)
            )
            ids.append(f"scaled {len(ids)}")
            stack.send(ids[-1], {"image_base64": b64(encode(picture, "JPEG"))})

    def goes_on_with(url):
        before = balancer.bytes_sent[url]
        eventually(lambda: balancer.bytes_sent[url] > before + 500_000, pause=0.01)

    with closing(Balancer(replica.url)) as balancer:
        settings = {"torchserve_url": balancer.url, "reader": "served", "threads": 1}
        worker = subprocess.Popen([*COMMAND, "worker"], env=environment(stack.home, **settings))
        posting = threading.Thread(target=post)
        try:
            with closing(Replica(tmp_path, stack)) as added:
                posting.start()
                goes_on_with(replica.url)
                balancer.urls.append(added.url)
                goes_on_with(added.url)
                added.process.kill()  # in the middle of a request, and still in the rotation
            goes_on_with(replica.url)
        finally:
            worker.terminate()
            worker.wait(30)
            stop.set()
    posting.join()
    stack.verdicts.wait(ids)
    rows = stack.sql(
        "SELECT status, revision, caption ~ 'WORKERS' AS read FROM memes WHERE id = ANY(%s)", ids
    )
    assert rows == [{"status": "ok", "revision": 1, "read": True}] * len(ids)
    eventually(lambda: len(stack.group_members()) == 1)
