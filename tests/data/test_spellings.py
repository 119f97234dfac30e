import pytest

from regpipe.data.formats.dataframe import from_records


@pytest.mark.parametrize(("usual", "typo"), [("VC", "vc"), ("vc", "VC")])
def test_the_hint_merges_the_typo_into_the_usual_spelling(usual, typo):
    table = from_records([{"g": level} for level in (typo, usual, usual, "OJ")], {}, "rows")
    assert f"'{typo}': '{usual}'" in table.warnings["g"]
