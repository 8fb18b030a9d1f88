"""Feedback on a route: how reports merge, and what they say of each link."""

from collections.abc import Sequence

from ...protocol import Error, Feedback, Observe
from ...protocol.errors import quote
from ..decision import Decision
from ..feedback.cascade import Examined, run_of
from ..feedback.reports import Report, check_among, check_fields

_OF_ONE_PACKET = ("delivered", "failed_at", "failed_at_node", "outcomes")


def merged(decision: Decision, known: Report, feedback: Feedback | Observe) -> Report:
    """What is `known` of one path, with all of the feedback added but `outcomes`."""
    foreign = ("clicked", "seen", "earned") if decision.observed else ("clicked", "seen", "earned", "shown")
    own = ("delivered", "failed_at", "sent", "lost", "failed_at_node", "outcomes")
    check_fields(feedback, "route", own, foreign)
    if feedback.sent is not None or feedback.lost is not None:
        return _merged_counts(decision, known, feedback)
    if known.sent is not None:
        raise Error("feedback_conflict", "Earlier feedback on this route gave counts; send `sent` and `lost`")

    delivered, link, node = feedback.delivered, feedback.failed_at, feedback.failed_at_node
    if link is not None and node is not None:
        raise Error("invalid_feedback", "A packet dies in one place; send `failed_at` or `failed_at_node`")
    for place, field, among in (
        (link, "failed_at", decision.arms.ids),
        (node, "failed_at_node", decision.nodes),
    ):
        if place is not None:
            if field == "failed_at_node" and not among:
                raise Error("invalid_feedback", "`failed_at_node` needs `shown` to be the links of a path")
            check_among([place], list(map(str, among or ())), field)
            if delivered:
                raise Error("invalid_feedback", f"`{field}` contradicts `delivered: true`; send one of them")
            delivered = False
    now = None if link is None else str(link), None if node is None else str(node)
    earlier = known.failed_at, known.failed_at_node
    is_elsewhere = any(now) and any(earlier) and now != earlier
    if is_elsewhere or {delivered, known.delivered} == {True, False}:
        said = f"failed at {quote(earlier[0] or earlier[1])}" if any(earlier) else "was not delivered"
        said = "was delivered" if known.delivered else said
        raise Error("feedback_conflict", f"Earlier feedback said that this route {said}")
    return Report(
        delivered=known.delivered if delivered is None else delivered,
        failed_at=now[0] or earlier[0],
        failed_at_node=now[1] or earlier[1],
    )


def _merged_counts(decision: Decision, known: Report, feedback: Feedback | Observe) -> Report:
    """Each total is the largest that was reported."""
    if (sent := feedback.sent) is None:
        raise Error("invalid_feedback", "`lost` needs `sent`, the number of packets so far")
    for field in _OF_ONE_PACKET:
        if getattr(feedback, field) is not None:
            raise Error("invalid_feedback", f"`{field}` is about one packet; with `sent`, send only `lost`")
        if getattr(known, field) is not None:
            raise Error("feedback_conflict", f"Earlier feedback gave `{field}`, so this route is one packet")
    by_link = feedback.lost if isinstance(feedback.lost, dict) else {}
    check_among([*by_link], list(map(str, decision.arms.ids)), "lost")
    lost = feedback.lost if isinstance(feedback.lost, int) else sum(by_link.values())
    if lost > sent:
        raise Error("invalid_feedback", f"`lost` comes to {lost:,}, which is more than `sent`, {sent:,}")
    lost_at = dict(known.lost_at or {})
    for link, count in by_link.items():
        lost_at[str(link)] = max(count, lost_at.get(str(link), 0))
    sent, lost = max(sent, known.sent or 0), max(lost, known.lost, sum(lost_at.values()))
    if lost > sent:
        raise Error("feedback_conflict", "With the earlier feedback, more packets were lost than sent")
    return Report(sent=sent, lost=lost, lost_at={link: n for link, n in sorted(lost_at.items()) if n} or None)


def examined(decision: Decision, report: Report) -> Sequence[Examined]:
    links = decision.arms.ids
    if report.sent is not None:
        return _counted(decision, report, report.sent)
    if report.delivered is not False:
        results = run_of(len(links) if report.delivered else 0, 1.0)
    elif report.failed_at is not None:
        at = list(map(str, links)).index(report.failed_at)
        results = [*run_of(at, 1.0), Examined(at, at, 0.0)]
    elif report.failed_at_node is not None and links:
        # It counts against the link into the node, so that a policy that knows no nodes avoids it too.
        at = max(list(map(str, decision.nodes or ())).index(report.failed_at_node) - 1, 0)
        results = [*run_of(at, 1.0), Examined(at, at, 0.0)]
    else:
        results = _offered(1.0, _blames(decision.estimates))
    if outcomes := report.outcomes:
        given = {
            at: Examined(at, at, outcomes[key]) for at, key in enumerate(map(str, links)) if key in outcomes
        }
        return sorted(({each.arm: each for each in results} | given).values())
    return results


def _counted(decision: Decision, report: Report, sent: int) -> list[Examined]:
    losses = [float((report.lost_at or {}).get(link, 0)) for link in map(str, decision.arms.ids)]
    if (unplaced := report.lost - sum(losses)) and losses:
        losses = [
            each + unplaced * share for each, share in zip(losses, _blames(decision.estimates), strict=True)
        ]
    return _offered(sent, losses)


def _offered(packets: float, losses: list[float]) -> list[Examined]:
    """Each link is offered the packets that those before it did not lose."""
    results, least = [], 1e-12 * packets
    for at, lost in enumerate(losses):
        if packets > least:
            results.append(Examined(at, at, 1 - lost / packets if packets - lost > least else 0.0, packets))
        packets -= lost
    return results


def _blames(estimates: list[float]) -> list[float]:
    """For a packet that was lost somewhere, each link's chance of having been the one."""
    # No estimate is so sure that its link takes all or no blame.
    least = min(max(0.1 * (1 - sum(estimates) / max(len(estimates), 1)), 1e-9), 0.001)
    blames, reach = [], 1.0
    for estimate in estimates:
        holds = min(max(estimate, 0.01), 1 - least)
        blames.append(reach * (1 - holds))
        reach *= holds
    return [blame / (1 - reach) for blame in blames]
