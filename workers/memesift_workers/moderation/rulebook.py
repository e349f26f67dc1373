"""The live policy, banks and word lists, which a process keeps in memory between batches."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from sqlalchemy import Connection, Row

from memesift_core.settings import Settings
from memesift_models.media.hamming import HammingIndex
from memesift_models.text.terms import TermMatcher, spaced
from memesift_workers.domain.policy.facts import Facts, ListMatches
from memesift_workers.domain.policy.files import load_policy, parse_policy
from memesift_workers.domain.policy.policy import Policy
from memesift_workers.domain.posts import BankMatch
from memesift_workers.store import banks, policies, word_lists


class LivePolicy:
    """The newest applied policy.

    `starting` holds until one is applied, or if all are rolled back.
    """

    def __init__(self, starting: Policy) -> None:
        self.starting = starting
        self._cached: tuple[int | None, Policy] = (None, starting)
        self._by_version = {starting.version: starting}

    def refresh(self, connection: Connection) -> Policy:
        cached, live = self._cached, policies.live_id(connection)
        if live is None:
            return self.starting
        if live != cached[0]:
            source = policies.source(connection, live)
            cached = self._cached = (live, parse_policy(source, "The applied policy"))
        return cached[1]

    def by_version(self, connection: Connection, version: str) -> Policy | None:
        """Return an earlier policy, or None if it was a starting file that has since changed."""
        known = self._by_version
        if version not in known and (source := policies.source_of_version(connection, version)):
            known[version] = parse_policy(source, "An earlier policy")
        return known.get(version)


class BankMatcher:
    """Every bank's hashes. A bank is read again only when it has changed."""

    def __init__(self) -> None:
        self._banks: dict[Row, tuple[HammingIndex, list[datetime]]] = {}

    def refresh(self, connection: Connection) -> "BankMatcher":
        """Return the banks as this transaction sees them, whatever other threads do next."""
        known, current = self._banks, BankMatcher()
        self._banks = current._banks = {
            bank: known.get(bank) or _load(connection, bank.id) for bank in banks.listed(connection)
        }
        return current

    def match(self, hashes: Sequence[bytes]) -> tuple[BankMatch, ...]:
        """Return the banks that match any of one picture's hashes."""
        matches = []
        for bank, (index, times) in self._banks.items():
            if found := [times[at] for bits in hashes for at in index.within(bytes(bits))[0]]:
                about = {"bank": bank.name, "action": bank.action, "sealed": bank.sealed}
                matches.append(BankMatch(**about, category=bank.category, added_at=max(found)))
        return tuple(matches)


class ListMatcher:
    """Every word list's terms. A list is read again only when it has changed."""

    def __init__(self) -> None:
        self._lists: dict[Row, TermMatcher] = {}

    def refresh(self, connection: Connection) -> "ListMatcher":
        """Return the lists as this transaction sees them, whatever other threads do next."""
        known, current = self._lists, ListMatcher()
        self._lists = current._lists = {
            row: known.get(row) or TermMatcher(word_lists.folded_terms(connection, row.id))
            for row in word_lists.listed(connection)
        }
        return current

    def match(self, facts: Facts) -> ListMatches:
        """Return the lists that have a term in a post's words."""
        return ListMatches(
            caption=self._names(facts.caption),
            margin=self._names(facts.context.margin),
            qr=self._names(" ".join(facts.context.qr)),
            text=self._names(facts.text),
        )

    def _names(self, text: str) -> tuple[str, ...]:
        if not (text and self._lists):
            return ()
        words = spaced(text)
        return tuple(row.name for row, terms in self._lists.items() if terms.matches(words))


@dataclass(frozen=True)
class Rulebook:
    """The settings, policy, banks and word lists. Each batch checks that they are current."""

    settings: Settings
    policy: LivePolicy
    banks: BankMatcher = field(default_factory=BankMatcher)
    lists: ListMatcher = field(default_factory=ListMatcher)

    @classmethod
    def open(cls, settings: Settings) -> "Rulebook":
        """Read the starting policy. Raises `UserError` for a faulty policy file."""
        return cls(settings, LivePolicy(load_policy(settings.policy)))


def _load(connection: Connection, bank: int) -> tuple[HammingIndex, list[datetime]]:
    imports = banks.packed_hashes(connection, bank)
    times = [added_at for added_at, packed in imports for _ in range(len(packed) // 32)]
    return HammingIndex([packed for _, packed in imports]), times
