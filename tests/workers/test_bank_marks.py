"""Hashes that their partners have deleted or called harmless stay out of a bank."""

import json

import pytest

from memesift_workers.moderation.bank_files import HashList

LIVE, MARKED = "3c" * 32, "0f" * 32


def update(indicator, *statuses, should_delete=False):
    """An entry of ThreatExchange's `/threat_updates`. A deleted one has no descriptors."""
    entry = {"indicator": indicator, "type": "HASH_PDQ", "should_delete": should_delete}
    descriptors = {"descriptors": {"data": [{"status": status} for status in statuses]}}
    return entry | (descriptors if statuses else {})


def page(*entries):
    return json.dumps({"data": entries})


LISTS = {
    "a deletion": page(update(LIVE, "MALICIOUS"), update(MARKED, should_delete=True)),
    "a deletion of an earlier entry": page(
        update(LIVE, "UNKNOWN"), update(MARKED, "MALICIOUS"), update(MARKED, should_delete=True)
    ),
    "a hash added again": page(
        *(update(each, should_delete=True) for each in (LIVE, MARKED)), update(LIVE, "MALICIOUS")
    ),
    "an update's descriptors, one disputed": page(
        update(LIVE, "NON_MALICIOUS", "MALICIOUS"), update(MARKED, "NON_MALICIOUS")
    ),
    "descriptors, one disputed": page(
        {"indicator": {"indicator": LIVE, "type": "HASH_PDQ"}, "status": "MALICIOUS"},
        {"raw_indicator": LIVE, "type": "HASH_PDQ", "status": "NON_MALICIOUS"},
        {"indicator": {"indicator": MARKED, "type": "HASH_PDQ"}, "status": "NON_MALICIOUS"},
    ),
    "the site's CSV": f"td_raw_indicator,td_status\n{LIVE},MALICIOUS\n{MARKED},NON_MALICIOUS",
    "a CSV of updates": f"indicator,should_delete\n{LIVE},False\n{MARKED},True",
    "dataset --csv": "signal_type,signal_str,collab,category,tags\n"
    f"pdq,{LIVE},Ours,DISPUTED,\npdq,{MARKED},Ours,NEGATIVE_CLASS,a b",
    "dataset -P": f"pdq {LIVE} 'NEGATIVE_CLASS' POSITIVE_CLASS NON_MALICIOUS\n"
    f"pdq {MARKED} 'Our partners' NEGATIVE_CLASS a,b",
    "dataset -P, of one type and partner": f"{LIVE} INVESTIGATION_SEED\n{MARKED} NEGATIVE_CLASS",
}


@pytest.mark.parametrize("name", LISTS)
def test_a_marked_hash_is_passed_over_and_counted(name):
    listed = HashList(LISTS[name], "list")
    assert [bits.hex() for bits in listed.notes] == [LIVE]
    assert listed.passed_over["deleted or marked harmless"] == 1


def test_a_list_of_deletions_alone_is_no_error():
    listed = HashList(page(update(MARKED, should_delete=True)), "list")
    assert (listed.notes, listed.withdrawn) == ({}, 1)
