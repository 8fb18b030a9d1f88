"""Exporting and restoring a model, and repairing one that cannot be loaded."""

import asyncio

from ...policies import Model, snapshot
from ...policies.catalogue.arms import Arms
from ...protocol import Error
from ...protocol.errors import quote
from ...protocol.items import Change, Edited
from ..storage.database import Unreachable
from ..storage.store import ModelStore
from .copies import ATTEMPTS, Copies
from .model_copy import ModelCopy
from .model_state import Follower


class Snapshots:
    def __init__(self, copies: Copies) -> None:
        self._copies, self._store = copies, copies.store

    async def export(self, name: str) -> list[bytes]:
        """Of a broken model, all but the log entries that cannot be applied."""
        try:
            copy = await self._copies.current(name)
        except Error as error:
            if error.code != "broken_model":
                raise
            copy = await self._copies.salvage(name, with_catalogue=True)
        decisions = b"%d" % (await copy.store.counts()).decisions
        return [snapshot.header(), *(await copy.sections(with_catalogue=True, decisions=decisions))[2]]

    async def restore(self, name: str, data: bytearray) -> None:
        """Replace the model, or create it. Nothing is stored until the whole file has been checked."""
        model, follower, decisions = await asyncio.to_thread(self._read, data)
        sections = await asyncio.to_thread(_sections, model, follower)
        store = ModelStore(self._store, name)
        await store.start_chain("restore", model.version, model.edited, decisions, *sections)
        self._copies.held.pop(name, None)

    async def restore_learning(self, name: str, data: bytearray) -> None:
        """Take what was learned from the file, and keep the settings, catalogue, open decisions and log."""
        margin = 1
        for _ in range(ATTEMPTS):
            model, follower, _ = await asyncio.to_thread(self._read, data)
            copy = await self._copies.current(name)
            at = copy.at
            await copy.read_catalogue(_adopt, model, copy.model)
            # Versions must not repeat, so the new one lies past all that the log reaches meanwhile.
            model.version = max(model.version, at.version + margin)
            sections = await asyncio.to_thread(_sections, model, follower)
            if await copy.store.rebase("unlearn", at, model.version, model.edited, *sections):
                self._copies.held.pop(name, None)
                return
            margin = 2 * (margin + (await self._copies.current(name)).at.version - at.version)
        raise Unreachable("other changes to the model keep coming first")

    async def repair(self, name: str, change: Change) -> Edited:
        """Give a broken model a new catalogue, and keep what it has learned."""

        def edit(copy: ModelCopy) -> tuple[bytes, bytes]:
            copy.model.apply(copy.model.edit(change))
            return _sections(copy.model, copy.follower)

        for _ in range(ATTEMPTS):
            copy = await self._copies.salvage(name, with_catalogue=False)
            sections, model = await asyncio.to_thread(edit, copy), copy.model
            if await copy.store.rebase("repair", copy.at, model.version, model.edited, *sections):
                return Edited(model.version, len(model.catalogue.row_of))
        raise Unreachable("other changes to the model keep coming first")

    def _read(self, data: bytearray) -> tuple[Model, Follower, int]:
        model, attachments = snapshot.read(data)
        decisions = attachments.get("decisions", b"0")
        if not (decisions.isdigit() and len(decisions) < 16):
            raise Error("invalid_snapshot", "The snapshot is damaged: its count of decisions is not a number")
        return model, self._copies.load_follower(attachments), int(decisions)


def _sections(model: Model, follower: Follower) -> tuple[bytes, bytes]:
    learned = snapshot.verify(snapshot.learned_section(model, follower.attachments()))
    return learned, snapshot.catalogue_section(model)


def _adopt(restored: Model, current: Model) -> None:
    """Give the restored model the current one's settings and catalogue."""
    for field, fits in (
        ("kind", restored.settings.kind == current.settings.kind),
        ("policy", current.policy.inherits(restored.policy)),
    ):
        if not fits:
            theirs, ours = (quote(getattr(each.settings, field)) for each in (restored, current))
            raise Error(
                "settings_conflict",
                f"The snapshot's `{field}` is {theirs} and the model's {ours}; restore the whole snapshot",
            )
    restored.settings, restored.policy = current.settings, current.policy
    whole = current.catalogue.as_edit()
    restored.estimator.admit(Arms.of_context(None), arms := restored.unpack(whole))
    restored.apply(whole, arms)
    restored.edited = current.edited
