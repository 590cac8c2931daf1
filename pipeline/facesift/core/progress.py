"""How far this process has got with its present video. Another thread tells the host."""

import math
from dataclasses import dataclass

_SECONDS_A_DEADLINE = 600  # of video


@dataclass
class Progress:
    reached_s: float = 0
    duration_s: float = 0

    @property
    def share(self) -> float:
        return min(1, self.reached_s / self.duration_s) if self.duration_s else 0

    @property
    def deadlines(self) -> int:
        """A long video earns its --timeout again as it goes, and one that hangs does not."""
        return max(1, math.ceil(self.reached_s / _SECONDS_A_DEADLINE))


PROGRESS = Progress()
