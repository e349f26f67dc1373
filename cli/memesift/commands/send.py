"""Put pictures on the incoming topic, for `memesift send`."""

import sys

import typer

from memesift import display
from memesift.commands.sources import pictures_in
from memesift_core.errors import UserError
from memesift_core.settings import load_settings
from memesift_local import probes, status
from memesift_workers.stream.brokers import Brokers
from memesift_workers.stream.send import send


def send_files(arguments: list[str]) -> None:
    sources = pictures_in(arguments)
    home = status.joined(load_settings())
    if "kafka" in home.own_servers and not probes.check("kafka", home.settings):
        raise UserError(f"Nothing is up in {home.path}. Run `memesift up`, or set MEMESIFT_KAFKA.")
    sent = 0
    for source, failure in send(Brokers(home.settings), sources):
        if failure:
            print(f"Not sent: {display.plain(source)}: {failure}", file=sys.stderr)
        else:
            sent += 1
    print(f"Sent {sent} of {len(sources)} to {home.settings.incoming_topic}.")
    raise typer.Exit(sent < len(sources))
