"""What a caller may do. Each role may do all that those before it may."""

from dataclasses import dataclass
from enum import StrEnum


class Role(StrEnum):
    SUBMIT = "submit"
    REVIEW = "review"
    ADMIN = "admin"

    def covers(self, other: "Role") -> bool:
        return [*Role].index(self) >= [*Role].index(other)


@dataclass(frozen=True)
class Caller:
    name: str
    role: Role
    via: str  # token, key or sso

    @property
    def only_own(self) -> str | None:
        """Its name, if it may see only what it has submitted."""
        return self.name if self.role is Role.SUBMIT else None
