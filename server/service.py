"""One worker's parts, joined: storage, the engine and monitoring."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from .config import Config
from .engine.copies import Copies
from .engine.decisions import Decisions
from .engine.models import Models
from .engine.snapshots import Snapshots
from .engine.upkeep import Upkeep
from .engine.users import Users
from .monitoring.monitor import Monitor
from .monitoring.tally import Tally
from .storage.database import Database, Unreachable
from .storage.store import Store


class Service:
    def __init__(self, config: Config) -> None:
        assert config.redis_url, "a private Redis is started before the workers"
        self.store = Store(Database(config.redis_url, config.redis_replicas), config.redis_prefix)
        self.copies = Copies(self.store, Tally.load)
        self.monitor = Monitor(self.copies)
        self.snapshots = Snapshots(self.copies)
        self.models = Models(self.copies, self.snapshots)
        self.decisions = Decisions(self.copies, self.monitor, gives_tokens=bool(config.allow_origins))
        self.users = Users(self.copies)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        tasks = []
        try:
            with suppress(Unreachable):  # a worker that is replaced while Redis is down waits for it
                await self.store.open()
            tasks = [asyncio.create_task(job) for job in Upkeep(self.copies).jobs() + self.monitor.jobs()]
            yield
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            await self.monitor.close()
            await self.store.database.close()
