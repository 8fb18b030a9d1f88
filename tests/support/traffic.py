"""Callers that retry until they are acknowledged, and keep a ledger of what was."""

import itertools
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from c3bandit.client import Client, Columns, Error, Feedback, Problem, Recommend, calls
from c3bandit.policies import Model, snapshot, state
from c3bandit.policies.catalogue.features import keys_of
from c3bandit.protocol import ItemsPut, Settings

ITEMS = np.random.default_rng(0).standard_normal((12, 3), np.float32).astype(float) / 2
CATALOGUE = Columns.of(range(len(ITEMS)), ITEMS)
SETTINGS = {"kind": "list", "k": 3, "seed": 0, "feedback_window_s": 86_400.0, "on_silence": "ignore"}
PATIENCE_S = 180


class Traffic:
    """Concurrent callers on a count model and a ridge model, where order does not matter, so that the ledger
    alone gives the right state. One more caller drives the default policy in step with a copy in process.
    """

    def __init__(self, urls, batch=10, padding=0):
        self.clients = [Client(url, timeout_s=3, retries=0) for url in urls]
        self.batch, self.padding = batch, padding
        self.may_lose_decisions = False  # in a failover: decisions do not wait for a replica
        self.avoided = None  # a client that a load balancer would have taken out
        self.reports, self.retries = 0, 0
        self.counts = np.zeros((len(ITEMS), 2))  # trials and clicks
        self.v_matrix, self.b = np.eye(6), np.zeros(6)
        self.twin = Model(Settings(**SETTINGS))
        self._lock, self._done = threading.Lock(), threading.Event()

    def __enter__(self):
        for name, policy in (
            ("counts", "thompson"),
            ("ridge", "lin-ts"),
            ("default", self.twin.settings.policy),
        ):
            self.clients[0].put_model(name, policy=policy, **SETTINGS)
            self.clients[0].put_items(name, CATALOGUE)
        self.twin.apply(self.twin.edit(ItemsPut(CATALOGUE)))
        self._pool = ThreadPoolExecutor(7)
        self._callers = [self._pool.submit(self._call, ("counts", "ridge")[i % 2], i) for i in range(6)]
        self._callers.append(self._pool.submit(self._call_in_step))
        return self

    def __exit__(self, failure, *_):
        self._done.set()
        self._pool.shutdown()
        try:
            if not failure:
                self.advance(0)
                for client in self.clients:
                    self._check(client)
        finally:
            for client in self.clients:
                client.close()

    def advance(self, reports):
        """Wait for this many more acknowledged reports, and raise what any caller raised."""
        goal = self.reports + reports
        while True:
            for caller in self._callers:
                if caller.done():
                    caller.result()
            if self.reports >= goal:
                return
            time.sleep(0.02)

    def _settle(self, rng, send, requests):
        """Send each request to any server until it is answered, and recorded."""
        answers, deadline = {}, time.monotonic() + PATIENCE_S
        while waiting := [i for i in range(len(requests)) if i not in answers]:
            try:
                results = send(
                    rng.choice([each for each in self.clients if each is not self.avoided]),
                    [requests[i] for i in waiting],
                )
            except Error as error:
                assert error.code in ("unavailable", "overloaded"), error
                results = []
            for i, result in zip(waiting, results, strict=False):
                if getattr(result, "code", None) == "unknown_decision" and self.may_lose_decisions:
                    answers[i] = None
                    continue
                assert not isinstance(result, Problem) or result.status == 503, result
                if not isinstance(result, Problem) and getattr(result, "recorded", True):
                    answers[i] = result
            if len(answers) < len(requests):
                assert time.monotonic() < deadline, results
                self.retries += 1
                time.sleep(0.05)
        return [answers[i] for i in range(len(requests))]

    def _report(self, rng, name, requests):
        """(request, reply, feedback) of each request, once its feedback is acknowledged."""
        replies = self._settle(rng, _recommend, requests)
        clicks = [[each for each in reply.ids if rng.random() < each / 40][:1] for reply in replies]
        reports = [
            Feedback(name, reply.decision_id, click) for reply, click in zip(replies, clicks, strict=True)
        ]
        receipts = self._settle(rng, _feedback, reports)
        return list(itertools.compress(zip(requests, replies, reports, strict=True), receipts))

    def _call(self, name, seed):
        rng, numbers = random.Random(seed), itertools.count()
        while not self._done.is_set():
            contexts = [[1.0, rng.randrange(-4, 5) / 4] for _ in range(self.batch)]
            if name == "counts":
                contexts = [{"padding": "x" * self.padding}] * self.batch  # so that snapshots come often
            requests = [
                Recommend(name, context, decision_id=f"{seed}.{next(numbers)}") for context in contexts
            ]
            for request, reply, report in self._report(rng, name, requests):
                with self._lock:
                    self._note(request, reply.ids, report.clicked)

    def _note(self, request, ids, clicked):
        self.reports += 1
        for item in ids[: ids.index(clicked[0]) + 1] if clicked else ids:
            if request.model == "counts":
                self.counts[item] += 1, item in clicked
            else:
                x = np.outer(request.context, ITEMS[item]).ravel()
                self.v_matrix += np.outer(x, x)
                self.b += (item in clicked) * x

    def _call_in_step(self):
        rng = random.Random(-1)
        for number in itertools.takewhile(lambda _: not self._done.is_set(), itertools.count()):
            request = Recommend(
                "default", {"x": rng.random()}, decision_id=number, min_version=self.twin.version
            )
            for _, reply, report in self._report(rng, "default", [request]):
                decision = self.twin.decide(request)
                assert reply == decision.reply("default"), (reply, decision)
                self.twin.learn(decision, report)

    def _check(self, client):
        counts, ridge, default = (
            snapshot.load(client.export_model(name)) for name in ("counts", "ridge", "default")
        )
        means, trials = counts.estimator.of(keys_of(range(len(ITEMS))))
        assert np.c_[trials, means * trials] == pytest.approx(self.counts, abs=1e-6)
        root = ridge.estimator.root
        assert np.linalg.inv(root @ root.T) == pytest.approx(self.v_matrix, abs=1e-3)
        assert ridge.estimator.b == pytest.approx(self.b, abs=1e-6)
        assert counts.feedback + ridge.feedback == self.reports
        assert (default.version, default.observations) == (self.twin.version, self.twin.observations)
        saved, expected = (state.pack(each.estimator.save()).arrays for each in (default, self.twin))
        assert [name for name in saved if saved[name] != expected[name]] == []


def _recommend(client, requests):
    return client.send(calls.recommend_batch(requests)._replace(is_bulk=False))


def _feedback(client, reports):
    return client.send(calls.feedback_batch(reports)._replace(is_bulk=False))
