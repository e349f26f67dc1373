"""Configure a home's local Kafka, which is one node in KRaft mode."""

import secrets
from collections.abc import Mapping

from memesift_local import downloads
from memesift_local.command import Command
from memesift_local.home import LOOPBACK, Home
from memesift_local.java import java_command, write_properties


def command(home: Home, changes: Mapping[str, object] | None = None) -> Command:
    """Return the command that runs Kafka, formatting its storage the first time.

    `changes` override the broker's properties.
    """
    folder = home.folder("kafka")
    broker = f"PLAINTEXT://{LOOPBACK}:{home.ports['kafka']}"
    controller = f"{LOOPBACK}:{home.ports['kafka_controller']}"
    write_properties(
        folder / "server.properties",
        {
            "process.roles": "broker,controller",
            "node.id": 1,
            "log.dirs": "data",
            "listeners": f"{broker},CONTROLLER://{controller}",
            "advertised.listeners": broker,
            "controller.listener.names": "CONTROLLER",
            "controller.quorum.voters": f"1@{controller}",
            "auto.create.topics.enable": "false",
            "group.initial.rebalance.delay.ms": 0,
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "transaction.state.log.num.partitions": 1,
            "log.cleaner.dedupe.buffer.size": 8 * 2**20,
            "log.flush.interval.ms": 1_000,  # there is no replica to outlast a power cut
            "log.flush.scheduler.interval.ms": 1_000,
            "log.roll.hours": 24,  # retention deletes only whole segments
            **(changes or {}),
        },
    )
    java = [
        *java_command("512m", downloads.kafka_jars()),
        "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
        "-Dorg.slf4j.simpleLogger.showDateTime=true",
        "-Dorg.slf4j.simpleLogger.dateTimeFormat=yyyy-MM-dd HH:mm:ss",
    ]
    if not (folder / "data/meta.properties").exists():
        cluster = f"--cluster-id={secrets.token_hex(11)}"
        tool = ("kafka.tools.StorageTool", "format", "--config=server.properties", cluster)
        Command([*java, *tool], folder).run()
    return Command([*java, "kafka.Kafka", "server.properties"], folder)
