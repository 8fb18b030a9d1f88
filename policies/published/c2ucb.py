"""C²-UCB (Qin, Chen and Zhu, Contextual Combinatorial Bandit, SDM 2014)."""

from .c3ucb import C3Ucb


class C2Ucb(C3Ucb, tag="c2ucb", frozen=True):
    """C³-UCB's ridge model and bonus, with every position weighed alike."""

    discounted = False
