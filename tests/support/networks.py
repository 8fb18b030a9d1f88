"""Small networks with latencies, and packets for them."""

from c3bandit.policies import Model
from c3bandit.protocol import Edge, Feedback, GraphPut, Recommend, Settings


def network(latencies, **settings):
    """A link's id is its two nodes, such as "sa"."""
    model = Model(Settings("route", **{"seed": 1, "value": 1_000.0, "cost": "ms"} | settings))
    edges = [Edge(link, {"ms": ms}, *link[:2]) for link, ms in latencies.items()]
    model.apply(model.edit(GraphPut(False, edges)))
    return model


def ask(model, ends="st", **fields):
    return model.decide(
        Recommend("m", source=ends[0], destination=ends[1], decision_id=model.version, **fields)
    )


def send(model, ends="st", dead=(), **fields):
    """One packet, which is lost at the first `dead` link. Gives the reply."""
    decision = ask(model, ends, **fields)
    failed = [link for link in decision.arms.ids if link in dead]
    model.learn(decision, Feedback("m", 0, **{"failed_at": failed[0]} if failed else {"delivered": True}))
    return decision.reply("m")
