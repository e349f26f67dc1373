"""Every place where memesift overrides Faust's internals.

Each has a test in `tests/workers/test_faust_overrides.py` that fails without it. Check them all
when Faust's or aiokafka's version changes.
"""

from collections.abc import AsyncIterator
from typing import Any

from faust.transport.drivers import aiokafka


class _ConsumerThread(aiokafka.AIOKafkaConsumerThread):
    def _create_worker_consumer(self, transport: Any) -> Any:
        """Skip the messages of aborted transactions. Faust has no setting for this."""
        consumer = super()._create_worker_consumer(transport)
        consumer._isolation_level = "read_committed"
        return consumer


class Consumer(aiokafka.Consumer):
    """Faust's consumer, made to commit past the gaps that transactions leave among the offsets."""

    def _new_consumer_thread(self) -> Any:
        return _ConsumerThread(self, loop=self.loop, beacon=self.beacon)

    async def getmany(self, timeout: float) -> AsyncIterator[Any]:
        """Note a gap that follows offset 0. Faust overlooks it, and would never commit past it."""
        async for partition, message in super().getmany(timeout):
            if self._read_offset[partition] == 0:
                await self._add_gap(partition, 1, message.offset)
            yield partition, message

    async def _add_gap(self, tp: Any, offset_from: int, offset_to: int) -> None:
        """Leave out the message after a gap, or Faust commits past only one gap a second."""
        await super()._add_gap(tp, offset_from, offset_to - 1)
