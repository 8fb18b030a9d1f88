"""A binary heap for kernels: an array whose rows are (cost, payload).

It compares costs alone, since node numbers differ between copies of one graph.
"""

from .arrays import Floats
from .compilation import compiled


@compiled(_nrt=False)
def push(heap: Floats, at: int, cost: float, payload: int) -> None:
    """Add an entry to a heap that holds `at`."""
    while at and heap[(at - 1) // 2, 0] > cost:
        heap[at, 0], heap[at, 1] = heap[(at - 1) // 2, 0], heap[(at - 1) // 2, 1]
        at = (at - 1) // 2
    heap[at, 0], heap[at, 1] = cost, payload


@compiled(_nrt=False)
def pop(heap: Floats, size: int) -> None:
    """Drop the top, and let the entry at `size` take its place."""
    cost, payload, at = heap[size, 0], heap[size, 1], 0
    while 2 * at + 1 < size:
        child = 2 * at + 1
        if child + 1 < size and heap[child + 1, 0] < heap[child, 0]:
            child += 1
        if heap[child, 0] >= cost:
            break
        heap[at, 0], heap[at, 1], at = heap[child, 0], heap[child, 1], child
    heap[at, 0], heap[at, 1] = cost, payload
