"""Define the statement of reasons, which tells an author why their post was removed.

It holds what Article 17 of the EU's Digital Services Act lists. It is made only of the team's own
words and of `Circumstances`, so it cannot name a moderator, a reporter, a rule or a bank.
"""

from typing import Literal

from pydantic import BaseModel, Field

Source = Literal["policy", "bank", "moderator", "group"]
Ground = Literal["terms", "law"]


class Circumstances(BaseModel):
    """How a removal came about."""

    category: str
    source: Source
    automated: bool = Field(description="Whether a rule or a bank decided, and no person.")
    detected_automatically: bool = Field(description="Whether software found the post.")
    reported: bool = Field(default=False, description="Whether it answered a user's report.")
    edited: bool = Field(default=False, description="Whether it was made before an edit.")
    appeal_refused: bool = False
    image: int | None = Field(default=None, description="The picture at fault, counted from 0.")


class Statement(Circumstances):
    """A removal's statement of reasons, for the post's author."""

    ground: Ground = Field(description="Whether the post breaks the site's terms, or the law.")
    clause: str
    url: str | None
    explanation: str
    facts: str
    appeal: str = Field(description="How to contest the removal.")
    language: str = Field(description="The language of `explanation`.")
    text: str = Field(description="The whole statement, ready to send.")

    def circumstances(self) -> Circumstances:
        return Circumstances(**self.model_dump(include=set(Circumstances.model_fields)))
