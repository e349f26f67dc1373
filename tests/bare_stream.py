"""A Kafka and a worker of a test's own, without the models, to break and restart at will."""

import signal
import subprocess
from contextlib import suppress

import httpx
from kafka import KafkaProducer

from memesift_core.errors import Outage
from memesift_core.settings import Settings
from memesift_local import kafka, probes
from memesift_local.home import Home
from memesift_workers.stream.brokers import Brokers
from tests.harness import COMMAND, Stack, Topic, environment, eventually

# Everything is allowed until a test denies it.
_AUTHORIZING = {
    "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
    "allow.everyone.if.no.acl.found": "true",
    "broker.session.timeout.ms": 2_000,  # a killed broker may come back only after this
    "broker.heartbeat.interval.ms": 300,
}


class BareStream(Stack):
    """It judges messages that have no picture, such as reports and deletes."""

    def __init__(self, home, database_url):
        self.home, self.worker, self.log = home, None, home / "worker.log"
        self.settings = Home(Settings(home=home, database_url=database_url)).settings
        self.facts = {"kafka": self.settings.kafka, "database_url": database_url}
        self.facts["metrics_url"] = probes.metrics_url(self.settings)
        self.start_kafka()
        self.verdicts = Topic(self.facts["kafka"], "memes.verdicts")

    def start_kafka(self):
        command = kafka.command(Home(self.settings), _AUTHORIZING)
        self.broker = command.start(subprocess.DEVNULL, subprocess.DEVNULL)
        eventually(self._has_topics)
        self.producer = KafkaProducer(bootstrap_servers=self.facts["kafka"])

    def _has_topics(self):
        with suppress(Outage):
            Brokers(self.settings).create_topics()
            return True

    def kill_kafka(self):
        self.producer.close(timeout=0)
        self.broker.kill()
        self.broker.wait()

    def start_worker(self, variables=(), wait=True, **settings):
        ours = environment(
            self.home, database_url=self.facts["database_url"], threads=1, **settings
        )
        with self.log.open("w") as log:
            self.worker = subprocess.Popen(
                [*COMMAND, "worker"], env=ours | dict(variables), stderr=log
            )
        if wait:
            eventually(self.is_ready)

    def is_ready(self):
        assert self.worker.poll() is None, f"the worker has exited: {self.log.read_text()}"
        with suppress(httpx.HTTPError):
            return self.metric("memesift_worker_ready") == 1

    def stop_worker(self):
        if self.worker:
            self.worker.send_signal(signal.SIGCONT)
            self.worker.terminate()
            self.worker.wait(30)

    def close(self):
        try:
            self.stop_worker()
            self.verdicts.consumer.close()
        finally:
            self.kill_kafka()


def segment(home, partition):
    """The file that holds the end of a partition of the incoming topic."""
    return max(home.glob(f"kafka/data/memes.incoming-{partition}/*.log"))
