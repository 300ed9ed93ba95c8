"""The tokens of attempts that are over, so that a repeated order cannot start one again."""

from collections import deque

# Small sets that are dropped whole. One large table would be rebuilt, and leave holes in memory.
GENERATIONS, TOKENS_A_GENERATION = 11, 5000


class SpentTokens:
    def __init__(self) -> None:
        self._generations: deque[set[str]] = deque([set()], maxlen=GENERATIONS)

    def __contains__(self, token: str) -> bool:
        return any(token in generation for generation in self._generations)

    def add(self, token: str) -> None:
        if len(self._generations[-1]) == TOKENS_A_GENERATION:
            self._generations.append(set())
        self._generations[-1].add(token)
