"""Managing models: their settings, catalogues, graphs and snapshots."""

import asyncio
import random
from collections.abc import Awaitable, Callable
from typing import Any

import msgspec

from ...policies import Model, make_policy, snapshot
from ...policies.catalogue.arms import count_of
from ...policies.catalogue.features import keys_of
from ...protocol import Error, ItemsPatch, ItemsPut, ModelInfo, Settings, Stats
from ...protocol.items import Change, Edited, GraphPage, ItemsPage
from ..storage.database import Unreachable
from ..storage.operations import EVERYTHING, STALE, Configure, Edit, Operation
from ..storage.store import ModelStore, unknown_model
from .copies import ATTEMPTS, Copies
from .model_copy import LoadFollower, ModelCopy

_MANY_ITEMS = 500


class Models:
    def __init__(self, copies: Copies) -> None:
        self._copies, self._store = copies, copies.store

    async def put(self, name: str, settings: Settings) -> bool:
        """Create the model, and say so, or replace its settings."""
        for _ in range(ATTEMPTS):
            try:
                await self._copies.use(name, self._configure, settings)
                return False
            except Error as error:
                if error.code != "unknown_model":
                    raise
            model = Model(settings)
            sections = snapshot.learned_section(model), snapshot.catalogue_section(model)
            if await ModelStore(self._store, name).start_chain("create", 0, 0, 0, *sections):
                return True
        raise Unreachable("the model keeps being created and deleted")

    async def _configure(self, copy: ModelCopy, settings: Settings) -> None:
        async def prepare() -> Operation | None:
            model = copy.model
            entry = model.configure(settings)
            if entry.settings == model.settings:
                return None
            starts_afresh = not make_policy(settings.policy).inherits(model.policy)
            return Configure(msgspec.msgpack.encode(entry), model.version, starts_afresh)

        await self._change(copy, prepare)

    async def edit(self, name: str, change: Change) -> Edited:
        return await self._copies.use(name, self._edit, change)

    async def _edit(self, copy: ModelCopy, change: Change) -> Edited:
        model = copy.model

        def operation() -> Operation:
            version, entry = model.version, model.edit(change)
            removed = (
                EVERYTHING
                if entry.replace or len(entry.remove) > _MANY_ITEMS
                else keys_of(entry.remove).tobytes()
            )
            return Edit(msgspec.msgpack.encode(entry), version, removed)

        async def prepare() -> Operation:
            given = change.items if isinstance(change, ItemsPut | ItemsPatch) else change.edges
            return await copy.in_thread(operation) if count_of(given) > _MANY_ITEMS else operation()

        return Edited(await self._change(copy, prepare), len(model.catalogue.row_of))

    async def _change(self, copy: ModelCopy, prepare: Callable[[], Awaitable[Operation | None]]) -> int:
        """Append an entry that was checked against the latest settings and catalogue; gives its version."""
        async with copy.changing:
            await copy.sync()
            for attempt in range(10 * ATTEMPTS):
                operation = await prepare()
                if (version := await copy.submit(operation) if operation else copy.at.version) != STALE:
                    await copy.confirm()
                    return version
                await asyncio.sleep(random.random() * attempt / 1000)
        raise Unreachable("other changes to the model keep coming first")

    async def info(self, name: str) -> ModelInfo:
        copy = await self._copies.current(name)
        counts, model = await copy.store.counts(), copy.model
        return ModelInfo(
            **msgspec.structs.asdict(model.settings),
            name=name,
            version=model.version,
            size=len(model.catalogue.row_of),
            stats=Stats(counts.decisions, model.feedback, model.observations, counts.pending),
        )

    async def all(self) -> list[ModelInfo]:
        found = []
        for name in await self._store.names():
            try:
                found.append(await self.info(name))
            except Error as error:
                if error.code != "unknown_model":
                    raise
        return found

    async def delete(self, name: str) -> None:
        self._copies.held.pop(name, None)
        if not await ModelStore(self._store, name).delete():
            raise unknown_model(name)

    async def contents(self, name: str, part: str, offset: int, limit: int) -> ItemsPage | GraphPage:
        model = (copy := await self._copies.current(name)).model
        model.task.check_part(part)
        return await copy.in_thread(
            lambda: model.task.page(model.catalogue, model.catalogue.live[offset : offset + limit])
        )

    async def export(self, name: str) -> list[bytes]:
        copy = await self._copies.current(name)
        decisions = b"%d" % (await copy.store.counts()).decisions
        return [snapshot.header(), *(await copy.sections(with_catalogue=True, decisions=decisions))[2]]

    async def restore(self, name: str, data: bytearray) -> None:
        """Replace the model, or create it. Nothing is stored until the whole file has been checked."""
        checked = await asyncio.to_thread(_checked, data, self._copies.load_follower)
        await ModelStore(self._store, name).start_chain("restore", *checked)
        self._copies.held.pop(name, None)


def _checked(data: bytearray, load_follower: LoadFollower) -> tuple[Any, ...]:
    model, attachments = snapshot.read(data)
    decisions = attachments.get("decisions", b"0")
    if not (decisions.isdigit() and len(decisions) < 16):
        raise Error("invalid_snapshot", "The snapshot is damaged: its count of decisions is not a number")
    learned = snapshot.verify(snapshot.learned_section(model, load_follower(attachments).attachments()))
    return model.version, model.edited, int(decisions), learned, snapshot.catalogue_section(model)
