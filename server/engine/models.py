"""Managing models: their settings, catalogues, graphs and snapshots."""

import asyncio
import random
from collections.abc import Awaitable, Callable
from typing import Any

import msgspec

from ...policies import Model, make_policy, snapshot
from ...policies.catalogue.features import keys_of
from ...policies.estimates import list_estimates
from ...protocol import Error, GraphPut, ItemsPut, ModelInfo, Settings, Stats
from ...protocol.items import Change, Edited
from ...protocol.messages import ModelList
from ...protocol.routes import Estimates, Order
from ..storage.database import Unreachable
from ..storage.operations import EVERYTHING, STALE, Configure, Edit, Operation
from ..storage.store import ModelStore, unknown_model
from .copies import ATTEMPTS, Copies
from .model_copy import ModelCopy
from .snapshots import Snapshots

_MANY_ITEMS = 500
_ROWS_AT_ONCE = 1_000


class Models:
    def __init__(self, copies: Copies, snapshots: Snapshots) -> None:
        self._copies, self._store, self._snapshots = copies, copies.store, snapshots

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
            return await copy.turns.run_next(operation, copy.model)

        def operation(model: Model) -> Operation | None:
            entry = model.configure(settings)
            if entry.settings == model.settings:
                return None
            starts_afresh = not make_policy(settings.policy).inherits(model.policy)
            return Configure(msgspec.msgpack.encode(entry), model.version, starts_afresh)

        await self._change(copy, prepare)

    async def edit(self, name: str, change: Change, is_large: bool) -> Edited:
        try:
            return await self._copies.use(name, self._edit, change, is_large)
        except Error as error:
            if error.code != "broken_model" or not isinstance(change, ItemsPut | GraphPut):
                raise
        return await self._snapshots.repair(name, change)

    async def _edit(self, copy: ModelCopy, change: Change, is_large: bool) -> Edited:
        model = copy.model

        def operation() -> Edit:
            version, entry = model.version, model.edit(change)
            removed = (
                EVERYTHING
                if entry.replace or len(entry.remove) > _MANY_ITEMS
                else keys_of(entry.remove).tobytes()
            )
            return Edit(msgspec.msgpack.encode(entry), version, removed)

        async def prepare() -> Operation:
            edit = await (copy.read_catalogue(operation) if is_large else copy.turns.run_next(operation))
            return await copy.store.upload_if_large(edit)

        return Edited(await self._change(copy, prepare), len(model.catalogue.row_of))

    async def _change(self, copy: ModelCopy, prepare: Callable[[], Awaitable[Operation | None]]) -> int:
        """Append an entry that was checked against the latest settings and catalogue; gives its version."""
        async with copy.changing:
            await copy.sync()
            for attempt in range(10 * ATTEMPTS):
                operation = await prepare()
                if (version := await copy.append(operation) if operation else copy.at.version) != STALE:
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
            stats=Stats(
                counts.decisions,
                model.feedback,
                model.observations,
                counts.pending,
                model.audience.behaviour.interactions,
                counts.users,
            ),
        )

    async def estimates(self, name: str, order: Order, limit: int) -> Estimates:
        copy = await self._copies.current(name)
        return await copy.turns.run(list_estimates, copy.model, order, limit, is_large=copy.is_large)

    async def all(self) -> ModelList:
        found = ModelList([], {})
        for name in await self._store.names():
            try:
                found.models.append(await self.info(name))
            except Unreachable:
                raise
            except Error as error:
                if error.code != "unknown_model":
                    found.broken[name] = error.detail
        return found

    async def delete(self, name: str) -> None:
        self._copies.held.pop(name, None)
        if not await ModelStore(self._store, name).delete():
            raise unknown_model(name)

    async def contents(self, name: str, part: str, span: slice, encode: Callable[[Any], bytes]) -> object:
        """A page of the catalogue or graph. Its entries are encoded a few at a time, so that others go on."""
        model = (copy := await self._copies.current(name)).model
        task = model.task
        task.check_part(part)

        def read() -> object:
            rows, entries = model.catalogue.live[span], []
            for start in range(0, len(rows), _ROWS_AT_ONCE):
                page = task.page(model.catalogue, rows[start : start + _ROWS_AT_ONCE])
                entries += [msgspec.Raw(encode(each)) for each in getattr(page, task.field)]
            return msgspec.structs.replace(task.page(model.catalogue, rows[:0]), **{task.field: entries})

        return await copy.read_catalogue(read)
