"""Erasing, expiry, logs, and encrypted connections."""

import json
import os
import stat
import subprocess
import sys
from contextlib import closing

import psutil
import trustme
from kafka import KafkaConsumer, TopicPartition

from memesift_core.settings import Settings
from memesift_local import kafka, probes
from memesift_local.home import Home
from memesift_workers.retention.prune import prune
from memesift_workers.retention.sweep import sweep
from memesift_workers.store.database import Database
from tests.conftest import administer
from tests.harness import COMMAND, environment, eventually, run, succeed
from tests.pictures import b64, encode, scenery


def traces(stack, *needles):
    """The tables in which any row holds one of these, as text or as bytes."""
    pattern = "|".join(form for each in needles for form in (each, each.encode().hex()))
    tables = stack.sql(
        "SELECT tablename FROM pg_tables WHERE schemaname = 'public' AND tablename !~ 'bundle'"
    )
    found = "SELECT 1 FROM {} AS row WHERE row::text ~ %s LIMIT 1"
    return [t["tablename"] for t in tables if stack.sql(found.format(t["tablename"]), pattern)]


def test_erasing_an_author_leaves_only_markers_and_a_replay_revives_nothing(stack):
    own = {"author": "quokka-author", "channel": "quokka-channel", "text": "quokka words"}
    shared = scenery(50, "SHARED WITH OTHERS")
    first_edition = encode(scenery(51, "QUOKKA EARLIER"))
    messages = [
        ("quokka-1", {"image_base64": b64(first_edition), **own}),
        ("quokka-1", {"image_base64": b64(encode(scenery(52, "QUOKKA LATER"))), **own}),
        ("quokka-1", {"event": "report", "reason": "quokka reason"}),
        ("quokka-2", {"image_base64": b64(encode(shared)), **own}),
        ("quokka-3", {"image_base64": "!", **own}),
        ("quokka-4", {"image_base64": b64(encode(scenery(53, "QUOKKA DELETED"))), **own}),
    ]
    times = []
    for id_, message in messages:
        count = len(stack.verdicts.by_id.get(id_, ())) + 1
        times.append(stack.send(id_, message).get().timestamp)
        stack.verdicts.last(id_, count)
    other = stack.post("not erased", encode(shared, "JPEG"))
    stack.decide("quokka-2", "remove", "everywhere", "spam", "quokka note")
    stack.decide("quokka-4", "remove", "everywhere", "harm")
    stack.revision("quokka-4", 2)
    stack.send("quokka-4", None)
    stack.revision("quokka-4", 3)
    shas = {v["image_sha256"] for n in (1, 2, 4) for v in stack.verdicts.by_id[f"quokka-{n}"]} - {
        None
    }
    private = ["QUOKKA", "quokka.(author|channel|words|reason|note)", *shas]
    assert len(traces(stack, *private, "quokka-author")) >= 8

    assert "Erased 4" in succeed(stack.home, "erase", "--author", "quokka-author")
    assert stack.revision("quokka-1", 4)["status"] == "deleted"
    for (id_, message), time in zip(messages, times, strict=True):
        stack.send(id_, message, timestamp_ms=time)
    stack.send(*messages[1])
    stack.wait_until_committed()
    assert traces(stack, *private, "quokka-author") == []
    assert set(traces(stack, "quokka-[1-4]")) <= {"feed", "outbox"}  # the notices of the deletes

    again = stack.post("another copy", encode(shared.resize((450, 450))))
    assert (again["copy_group"], again["action"]) == (other["copy_group"], "remove")
    assert stack.post("quokka-1", encode(scenery(54, "SOMETHING NEW")))["revision"] == 5
    assert "Nothing was stored" in run(stack.home, "erase", "--author", "quokka-author").stderr


def test_what_is_old_expires_unless_it_waits_for_review(stack):
    pictures = {"old": "GROWN OLD", "old and waiting": "MEMESIFT TEST FLAG"}
    sent = {id_: encode(scenery(55, words)) for id_, words in pictures.items()}
    verdicts = [stack.post(id_, picture) for id_, picture in sent.items()]
    stack.post("old junk", b"junk")
    shas = [verdict["image_sha256"] for verdict in verdicts]
    stack.sql("UPDATE previews SET created_at = '2020-01-01' WHERE image_sha256 = ANY(%s)", shas)
    stack.sql("UPDATE dead_letters SET created_at = '2020-01-01' WHERE item_id = 'old junk'")

    def tidy(**settings):
        with (
            closing(Database(stack.facts["database_url"])) as database,
            database.begin() as connection,
        ):
            return prune(connection, Settings(**settings)) + sweep(connection)

    def previews():
        rows = stack.sql("SELECT image_sha256 FROM previews WHERE image_sha256 = ANY(%s)", shas)
        return [row["image_sha256"] for row in rows]

    eventually(lambda: tidy() == 0 and previews() == shas[1:])
    assert stack.sql("SELECT 1 FROM dead_letters WHERE item_id = 'old junk'") == []
    stack.post("old", sent["old"])
    assert len(previews()) == 2

    aged = "UPDATE items SET decided_at = %s, first_seen_at = %s WHERE id = ANY(%s)"
    stack.sql(aged, "2020-01-01", "2020-01-01", list(sent))
    eventually(
        lambda: tidy(keep_days=365) == 0 and not stack.sql("SELECT 1 FROM memes WHERE id = 'old'")
    )
    assert (
        previews() == shas[1:]
        and stack.sql("SELECT 1 FROM analyses WHERE caption = 'GROWN OLD'") == []
    )
    assert stack.post("old", encode(scenery(55, "EDITED")))["revision"] == 2


def test_no_secret_or_caption_reaches_a_log_and_files_are_private(stack, web):
    stack.send("signed", {"image_url": f"{web.url}/gone?signature=wombat", "text": "wombat"})
    stack.post("captioned", encode(scenery(56, "WOMBAT")))
    assert "wombat" not in json.dumps(stack.verdicts.last("signed")["error"])
    password = json.loads((stack.home / "home.json").read_text())["postgres_password"]
    logs = "".join(log.read_text(errors="replace") for log in (stack.home / "logs").iterdir())
    commands = [
        " ".join(p.cmdline()) for p in psutil.Process(stack.process.pid).children(recursive=True)
    ]
    assert not any(each in f"{logs}{commands}".lower() for each in ("wombat", password))
    assert stat.S_IMODE(stack.home.stat().st_mode) == 0o700

    code = """from memesift_core.logs import *; set_up_logging(); caption = "wom" + "bat"
try: int(caption)
except ValueError: structlog.get_logger().exception("failed")"""
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    assert "ValueError" in printed and "wombat" not in printed


def test_kafka_with_sasl_and_tls_and_postgres_with_tls(stack, postgres, database, tmp_path):
    authority, ca = trustme.CA(), tmp_path / "ca.pem"
    authority.cert_pem.write_to_path(ca)
    pem = authority.issue_cert("127.0.0.1")
    own = postgres.path / "postgres/server.pem"
    pem.private_key_and_cert_chain_pem.write_to_path(own)
    own.chmod(0o600)
    os.chown(own, own.parent.stat().st_uid, -1)
    for name, value in {"ssl_cert_file": own.name, "ssl_key_file": own.name, "ssl": "on"}.items():
        administer(postgres, f"ALTER SYSTEM SET {name} = '{value}'")
    administer(postgres, "SELECT pg_reload_conf()")
    verified = f"{database}?sslmode=verify-full&sslrootcert={ca}"
    eventually(lambda: probes.postgres(verified))

    home = Home(Settings(home=tmp_path / "broker"))
    address, controller = home.settings.kafka, f"127.0.0.1:{home.ports['kafka_controller']}"
    key = subprocess.check_output(["openssl", "pkey"], input=pem.private_key_pem.bytes())
    (store := tmp_path / "broker.pem").write_bytes(key + pem.cert_chain_pems[0].bytes())
    login = "org.apache.kafka.common.security.plain.PlainLoginModule required "
    login += 'username="us" password="secret" user_us="secret";'
    secured = {
        "listeners": f"SASL_SSL://{address},CONTROLLER://{controller}",
        "advertised.listeners": f"SASL_SSL://{address}",
        "listener.security.protocol.map": "SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT",
        "inter.broker.listener.name": "SASL_SSL",
        "sasl.enabled.mechanisms": "PLAIN",
        "sasl.mechanism.inter.broker.protocol": "PLAIN",
        "listener.name.sasl_ssl.plain.sasl.jaas.config": login,
        **{f"ssl.{each}.type": "PEM" for each in ("keystore", "truststore")},
        "ssl.keystore.location": store,
        "ssl.truststore.location": ca,
    }
    settings = {
        "kafka": address,
        "kafka_username": "us",
        "kafka_password": "secret",
        "kafka_ca": ca,
    }
    settings |= {
        "database_url": verified,
        "torchserve_url": stack.facts["torchserve_url"],
        "threads": 1,
    }
    broker = kafka.command(home, secured).start(subprocess.DEVNULL, subprocess.DEVNULL)
    worker = subprocess.Popen([*COMMAND, "worker"], env=environment(tmp_path, **settings))
    try:
        scenery(57, "OVER TLS").save(file := tmp_path / "a.png")
        eventually(lambda: run(tmp_path, "send", file, **settings).returncode == 0)
        client = {"security_protocol": "SASL_SSL", "sasl_mechanism": "PLAIN", "ssl_cafile": str(ca)}
        client |= {"sasl_plain_username": "us", "sasl_plain_password": "secret"}
        with closing(
            KafkaConsumer(bootstrap_servers=address, auto_offset_reset="earliest", **client)
        ) as consumer:
            consumer.assign([TopicPartition("memes.verdicts", number) for number in range(12)])
            [[record]] = eventually(lambda: consumer.poll(500)).values()
        assert json.loads(record.value)["caption"] == "OVER TLS"
        for wrong in ({"kafka_password": "guess"}, {"kafka_ca": ""}):
            refused = run(tmp_path, "send", file, **settings | wrong)
            assert refused.returncode == 1 and "guess" not in refused.stderr
    finally:
        for process in (worker, broker):
            process.kill()
            process.wait()
