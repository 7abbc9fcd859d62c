import pytest
from hypothesis import given
from hypothesis import strategies as st

from reducelab.devices.card import Card, built_in_cards, load_card
from reducelab.errors import ReducelabError

FILE = """\
# Fiche technique, größe
name = "RTX 3090"
compute_capability = "8.6"
sms = 82
clock_mhz = 1695
bandwidth_gbs = 936.2
l2_mib = 6
"""
RTX_3090 = Card("RTX 3090", "8.6", 82, 1695, 936.2, 6)


def test_the_built_in_cards_come_oldest_first():
    names = [card.name for card in built_in_cards()]
    assert names == ["V100", "T4", "A100", "RTX 3060", "RTX 4090", "H100"]


@pytest.mark.parametrize("name", ["rtx3060", "RTX 3060", "rtx-3060", "GeForce RTX_3060", "3060"])
def test_a_name_matches_in_any_case_and_spacing(name):
    assert load_card(name).name == "RTX 3060"


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(ReducelabError, match=r"no card 'k80'.*a100, h100"):
        load_card("k80")


@pytest.mark.parametrize(
    "contents",
    [
        FILE.encode(),
        FILE.encode("utf-8-sig"),
        FILE.encode("latin-1"),
        FILE.replace("\n", "\r\n").encode(),
        FILE.replace("sms", "SMs").encode(),
        FILE.replace('"8.6"', "8.6").encode(),
    ],
    ids=["plain", "bom", "latin-1", "crlf", "upper-case key", "unquoted capability"],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, contents):
    path = tmp_path / "Mine.TOML"
    path.write_bytes(contents)
    assert load_card(str(path)) == RTX_3090


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("sms = 82", "", "lacks sms"),
        ("82", "0", "sms: expected a whole number >= 1"),
        ("82", "8.5", "whole number"),
        ("82", "true", "sms: expected a whole number"),
        ("1695", "1.695", "clock_mhz: expected a number >= 50"),
        ("936.2", "nan", "bandwidth_gbs"),
        ("936.2", '"fast"', "bandwidth_gbs"),
        ('"8.6"', '"sm_86"', 'like "8.6"'),
        ('"RTX 3090"', '"\\u001b[2J"', "one line of text"),
        ("sms =", "sms", "not TOML"),
        ("# Fiche", "#" * 2**20, "over 1 MiB"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_file_gets_one_clear_line(tmp_path, old, new, complaint):
    path = tmp_path / "bad.toml"
    path.write_text(FILE.replace(old, new), encoding="utf-8")
    with pytest.raises(ReducelabError, match=complaint) as raised:
        load_card(path)
    assert "bad.toml" in str(raised.value)
    assert "\n" not in str(raised.value)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(ReducelabError, match=r"cannot read the card file .*gone\.toml"):
        load_card(tmp_path / "gone.toml")


@pytest.mark.parametrize(
    ("name", "block", "shared", "blocks"),
    [
        ("t4", 128, 512, 8),
        ("t4", 32, 0, 16),
        ("rtx3060", 1024, 0, 1),
        ("a100", 256, 48 * 1024, 3),
        ("h100", 97, 0, 16),
    ],
)
def test_resident_blocks(name, block, shared, blocks):
    assert load_card(name).resident_blocks(block, shared) == blocks


@given(st.integers(1, 30), st.integers(0, 9), st.integers(1, 1024))
def test_any_capability_has_limits(major, minor, block):
    card = Card("future", f"{major}.{minor}", 100, 2000, 4000, 64)
    resident = card.resident_blocks(block)
    assert 1 <= resident <= card.blocks_per_sm
    assert resident * block <= card.threads_per_sm
