"""Say what a grave change to a bank would do, so that a page or a command can ask first."""

from collections.abc import Collection, Sequence
from difflib import get_close_matches

from sqlalchemy import Connection

from memesift_core.plurals import counted
from memesift_workers.domain.policy.checks import rules_naming
from memesift_workers.domain.policy.policy import Policy
from memesift_workers.domain.posts import BankSettings
from memesift_workers.moderation.banks import all_hashes, count_matches, settings_of
from memesift_workers.store import banks

_REMOVES = (
    "Every match is removed without a moderator, now and in future. PDQ cannot tell captions "
    "apart, so that includes other jokes on the same template."
)
_SEALS = (
    "The previews of every match and of its copies are deleted. Unsealing does not restore them."
)


def before_adding(
    connection: Connection, name: str, hashes: Collection[bytes], settings: BankSettings
) -> list[str]:
    """Warn of a new bank whose name is like another's, and of what would be removed or sealed."""
    bank, warnings = banks.named(connection, name), []
    others = {each.name.casefold(): each.name for each in banks.listed(connection)}
    if not bank and (alike := get_close_matches(name.casefold(), others, 1, cutoff=0.75)):
        warnings.append(f"This makes a new bank, {name}, beside the bank {others[alike[0]]}.")
    grave = _grave_effects(settings)
    if bank and (new := [each for each in grave if each not in _grave_effects(settings_of(bank))]):
        hashes, grave = {*hashes, *all_hashes(connection, name)}, grave if hashes else new
    elif not (hashes and grave):
        return warnings
    return [*warnings, f"{_matching(connection, hashes)}.", *grave]


def before_removing(
    connection: Connection, policy: Policy, name: str, hashes: Sequence[bytes] | None
) -> list[str]:
    """Say what taking out these hashes would do, or with None deleting the bank."""
    id_ = banks.id_of(connection, name)
    going = all_hashes(connection, name) if hashes is None else banks.held(connection, id_, hashes)
    warnings = [
        f"This takes {counted(len(going), 'hash')} out of {name}. {_matching(connection, going)}.",
        "Each match is judged again, so a post that only this bank removed comes back.",
    ]
    if hashes is None and (rules := rules_naming(policy, "banks", name)):
        warnings.append(
            f"These rules name the bank, and will no longer find it: {', '.join(rules)}."
        )
    return warnings


def _grave_effects(settings: BankSettings) -> list[str]:
    return [_REMOVES] * (settings.action == "remove") + [_SEALS] * settings.sealed


def _matching(connection: Connection, hashes: Collection[bytes]) -> str:
    count = count_matches(connection, hashes)
    return f"{counted(count, 'stored post')} {'matches' if count == 1 else 'match'}"
