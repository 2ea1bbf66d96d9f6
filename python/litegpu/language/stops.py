"""From tokens to the text of a reply, up to its first stop."""

from collections.abc import Iterable
from typing import Any

from litegpu.language.tokenizer import Tokenizer

# What a tokenizer gives for the first bytes of a character.
_UNFINISHED = "\N{REPLACEMENT CHARACTER}"


class Stops:
    """Takes a reply's tokens one by one, and gives its text as soon as that is certain."""

    def __init__(self, metadata: Any, tokenizer: Tokenizer, more: Iterable[str] = ()) -> None:
        self._tokenizer = tokenizer
        # The exporter repeats each text behind punctuation, which belongs to the reply.
        texts = {stop.token_str for stop in metadata.stop_tokens} - {""}
        stops = [stop for stop in metadata.stop_tokens if stop.token_str[1:] not in texts]
        self._tokens = list(filter(None, map(tokenizer.tokens_of, stops)))
        self._texts = [*filter(None, (stop.token_str for stop in stops)), *more]
        self._seen: list[int] = []
        self._text, self._given = "", 0
        self.reached = False

    def add(self, token: int) -> str:
        seen = self._seen
        seen.append(token)
        stop = next((stop for stop in self._tokens if seen[-len(stop) :] == stop), [])
        text = self._tokenizer.decode(seen[: len(seen) - len(stop)])
        ends = [text.index(ending) for ending in self._texts if ending in text]
        self._text, self.reached = text[: min(ends, default=None)], bool(stop or ends)
        if self.reached:
            return self.rest()
        if any(seen[-n:] == stop[:n] for stop in self._tokens for n in range(1, len(stop))):
            return ""
        return self._give(self._without_start_of_stop(text.rstrip(_UNFINISHED)))

    def rest(self) -> str:
        """What has been held back, for when no more tokens come."""
        return self._give(self._text)

    def _give(self, certain: str) -> str:
        piece = certain[self._given :]
        self._given += len(piece)
        return piece

    def _without_start_of_stop(self, text: str) -> str:
        starts = (stop[:n] for stop in self._texts for n in range(1, len(stop)))
        return text.removesuffix(max(filter(text.endswith, starts), key=len, default=""))
