import subprocess
import sys
from pathlib import Path

from support.processes import environment

SCRIPT = """
import gc, hashlib
import numba, numpy as np
from c3bandit.policies import POLICIES, snapshot
from c3bandit.policies.warm_up import warm_up
from c3bandit.protocol import Columns, Feedback, Item
from support.models import list_model, play, route_model
from support.shops import ask, tell, trained

def signatures():
    kernels = [each for each in gc.get_objects() if isinstance(each, numba.core.registry.CPUDispatcher)]
    return {k.py_func.__qualname__: len(k.signatures) for k in kernels if "c3bandit" in str(k.__module__)}

warm_up()
warmed, digest, rng = signatures(), hashlib.sha256(), np.random.default_rng(0)
wide = [Item(i, {"kind": str(i), "look": rng.random(64).tolist()}) for i in range(30)]
for policy in POLICIES:
    play(route_model(policy), 20)
    play(list_model(policy), 20, items=Columns.of(range(50), rng.random((50, 6))), k=40, explain=True)
for items in (Columns.of(range(300), rng.random((300, 10))), wide):
    model = list_model("c3ucb-auto", items, random_rate=0.1)
    for n in range(200):
        play(model, 1, n, context={"user": str(n % 70), "x": rng.random(), "look": rng.random(64).tolist()})
        digest.update(model.estimator.contest.incumbent.level)
    digest.update(snapshot.dump(model))
model = trained(60, features=lambda i: {"brand": str(i % 7), "price": i}, value="price", random_rate=0.1)
for n in range(40):
    rules = {"filter": {"brand": ["1", "2", "3"]}, "max_per": {"brand": 2}, "pin": {5: 1}, "value": "earned"}
    asked = [{}, rules, {"items": [*range(300)]}, {"explain": True, "cost": 1}][n % 4]
    decision = ask(model, user=n % 3 or None, history=[n][: n % 5], decision_id=n, **asked)
    model.learn(decision, Feedback("m", n, decision.arms.ids[:1]))
    tell(model, [n], n % 3)
digest.update(snapshot.dump(model))
assert signatures() == warmed, signatures().items() - warmed.items()
print(digest.hexdigest())
"""


def test_warming_up_is_enough_and_compiling_gives_the_same_bits_as_the_cache(tmp_path):
    env = environment(NUMBA_CACHE_DIR=str(tmp_path), PYTHONPATH=str(Path(__file__).parents[1]))
    first, second = (subprocess.check_output([sys.executable, "-c", SCRIPT], env=env) for _ in range(2))
    assert first == second
