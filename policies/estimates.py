"""What a model knows of its single links or items."""

import numpy as np
from scipy.special import betaincinv

from ..protocol.routes import Estimate, Estimates, Order
from .catalogue.arms import Arms
from .catalogue.visible import visible
from .feedback.track_record import FAILED_AT_S, FAILURES, TRIALS
from .model import Model


def list_estimates(model: Model, order: Order = "worst", limit: int = 20) -> Estimates:
    """The stored links or items in an average context. Those that were never tried come last."""
    catalogue, context = model.catalogue, Arms.of_context(None)
    if not len(live := catalogue.live):
        return Estimates(model.version, [])
    record = model.record.of(catalogue.keys[live])
    assessed = model.estimator.assess(context, visible(catalogue, model.settings.ignore_features))
    chances = (model.estimates(context, catalogue) if assessed is None else assessed[0])[live]
    first = np.lexsort((chances if order == "worst" else -chances, record[:, TRIALS] < 1e-9))[:limit]
    rows, chances, record = live[first], chances[first], record[first]
    trials = record[:, TRIALS].round(6).clip(0)
    failures = record[:, FAILURES].round(6).clip(0, trials)
    if assessed is None:  # Jeffreys' interval
        low, high = (betaincinv(trials - failures + 0.5, failures + 0.5, tail) for tail in (0.05, 0.95))
    else:
        low, high = assessed[1:, rows]
    columns = chances, np.minimum(low, chances), np.maximum(high, chances), trials, failures
    ids = [catalogue.ids[row] for row in rows.tolist()]
    times = [time_s or None for time_s in (record[:, FAILED_AT_S] * (failures > 0)).tolist()]
    return Estimates(model.version, list(map(Estimate, ids, *(each.tolist() for each in columns), times)))
