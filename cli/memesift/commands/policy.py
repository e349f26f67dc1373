"""`memesift policy`: check, try out, apply and roll back the rules."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from memesift import display
from memesift.connect import live_config, this_home, who
from memesift.options import Since, Until, time_range
from memesift_core.settings import Settings
from memesift_core.toml_file import read_text
from memesift_local.store import opened
from memesift_workers.domain.policy.checks import cautions
from memesift_workers.domain.policy.policy import Policy
from memesift_workers.moderation.backtest import run_backtest, suggest_policy
from memesift_workers.moderation.policies import apply_policy, read_draft, roll_back, vocabulary
from memesift_workers.moderation.rulebook import Rulebook
from memesift_workers.store import counts, policies
from memesift_workers.store.database import Database

app = typer.Typer(no_args_is_help=True)

File = Annotated[Path, typer.Argument(help="A policy file.")]


@app.command(epilog="Example: memesift policy show > policy.toml")
def show() -> None:
    """Print the live policy, with its history as comments."""
    home = this_home()
    with opened(home) as database, database.begin() as connection:
        live = Rulebook.open(home.settings).policy.refresh(connection)
        for each in policies.history(connection):
            undone = ", rolled back" if each.rolled_back_at else ""
            print(f"# {each.version}: applied {each.applied_at:%F %R} by {each.applied_by}{undone}")
        for name, spent in counts.removals_today(connection).items():
            if (rule := live.rules.get(name)) and spent >= rule.daily_cap:
                cause = f"Rule `{name}` has spent its cap of {rule.daily_cap:,} removals for today."
                print(cause, file=sys.stderr)
    print(live.source.rstrip())


@app.command(epilog="Example: memesift policy check policy.toml")
def check(file: File) -> None:
    """Check a policy file, and list its rules with the built-in ones."""
    home = this_home()
    with opened(home) as database:
        policy = _checked(file, database, home.settings)
    rows = [
        (name, f"{rule.action}{' (shadow)' * rule.shadow}", rule.priority, rule.when)
        for name, rule in policy.rules.items()
    ]
    display.show_table(("rule", "action", "priority", "when"), rows)
    print(f"It is sound. Its version is {policy.version}.")


@app.command(epilog="Example: memesift policy apply policy.toml")
def apply(file: File) -> None:
    """Make a policy live on every worker, from its next batch."""
    home = this_home()
    with opened(home) as database:
        policy = _checked(file, database, home.settings)
        with database.begin() as connection:
            apply_policy(connection, who(), policy)
    print(f"{policy.version} is live. `memesift rescore` applies it to what was judged before.")


@app.command(epilog="Example: memesift policy rollback")
def rollback() -> None:
    """Go back to the policy that was live before this one."""
    home = this_home()
    with opened(home) as database, database.begin() as connection:
        roll_back(connection, who())
        live = Rulebook.open(home.settings).policy.refresh(connection)
    print(f"{live.version} is live.")


@app.command(epilog="Example: memesift policy backtest draft.toml --since 30d")
def backtest(file: File, since: Since = "7d", until: Until = "") -> None:
    """Replay stored memes under a draft: what would change, and how it agrees with moderators."""
    home, times = this_home(), time_range(since, until)
    with opened(home) as database:
        draft = _checked(file, database, home.settings)
        with database.begin() as connection:
            result = run_backtest(connection, Rulebook.open(home.settings), draft, *times)
    print(f"Replayed {result.memes:,} {'scanned ' * (result.origin == 'scan')}memes. ", end="")
    print(f"The draft would give {result.changes.total():,} of them another action.")
    if result.settled:
        print(f"Decisions, banks and reports keep {result.settled:,} more as they are.")
    for (then, now), count in result.changes.most_common():
        print(f"\n{then} -> {now}: {count:,}")
        shown = [(e.id, ", ".join(e.rules), e.caption) for e in result.examples[then, now]]
        display.show_table(("id", "rules", "caption"), shown)
    columns = (result.fired, result.failed)
    rules = [
        (
            name + " (shadow)" * rule.shadow,
            *(each[name] for each in columns),
            *(result.by_rule[name, a] for a in ("remove", "allow")),
        )
        for name, rule in draft.rules.items()
    ]
    display.show_table(
        ("rule", "fires", "fails", "moderators removed", "moderators allowed"), rules
    )
    for action, verb in (("remove", "removed"), ("allow", "allowed")):
        if total := result.decided[action]:
            flagged, earlier = result.flagged_now[action], result.flagged_then[action]
            print(
                f"Of {total:,} that moderators {verb}, it flags {flagged:,}; before, {earlier:,}."
            )
    if not result.decided:
        print("No moderator has decided on any of these, so there is no agreement to measure.")


@app.command(epilog="Example: memesift policy suggest --budget 500")
def suggest(
    budget: Annotated[int, typer.Option(min=0, help="Cards that your team can review a day.")],
    since: Since = "7d",
    until: Until = "",
) -> None:
    """Print the live policy, with thresholds that would have kept to a daily review budget."""
    home, times = this_home(), time_range(since, until)
    with opened(home) as database, database.begin() as connection:
        live = Rulebook.open(home.settings).policy.refresh(connection)
        source, cards = suggest_policy(connection, live, budget, *times)
    print(f"# About {cards:,.0f} cards a day. Less than a day of memes counts as a day.")
    print(source.rstrip())


def _checked(file: Path, database: Database, settings: Settings) -> Policy:
    source, heads = read_text(file), live_config(database, settings).heads()
    with database.begin() as connection:
        known = vocabulary(connection, heads)
    policy = read_draft(source, str(file), known)
    for caution in cautions(policy, known):
        print(display.plain(caution), file=sys.stderr)
    return policy
