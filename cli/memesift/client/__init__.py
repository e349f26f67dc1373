"""Send messages to a running memesift and read its verdicts, through Kafka or over HTTP."""
