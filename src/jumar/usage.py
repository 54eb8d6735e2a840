"""What calls to agents and models cost."""

from dataclasses import dataclass

from jumar.text import count


@dataclass(frozen=True)
class Usage:
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    dollars: float | None = None  # only where the agent itself reports a price

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: "Usage") -> "Usage":
        prices = [price for price in (self.dollars, other.dollars) if price is not None]
        return Usage(
            self.calls + other.calls,
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            sum(prices) if prices else None,
        )

    def __sub__(self, earlier: "Usage") -> "Usage":
        dollars = None if earlier.dollars is None else -earlier.dollars
        return self + Usage(-earlier.calls, -earlier.input_tokens, -earlier.output_tokens, dollars)


def cost(usage: Usage, seconds: float) -> str:
    parts = [count(usage.calls, "call")] if usage.calls else []
    parts += [count(usage.tokens, "token")] if usage.tokens else []
    parts += [f"${usage.dollars:.2f}"] if usage.dollars is not None else []
    return ", ".join([*parts, f"{seconds:.1f} s"])
