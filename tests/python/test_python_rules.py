import pytest

import lechwe

pytestmark = pytest.mark.kinds("delta-mor", "hudi-mor", "hudi-cow")


def test_rules_are_given_to_create_and_alter_and_shown_by_info(tmp_path):
    rules = {"checks": {"positive": "n > 0"}, "generated": {"twice": "n * 2"}, "defaults": {"n": "3"}}
    table = lechwe.create(tmp_path, "id int, n int, twice int", key="id", **rules)
    table.upsert({"id": 1})
    assert table.get(1) == {"id": 1, "n": 3, "twice": 6}
    assert {name: getattr(table.info(), name) for name in rules} == rules
    table.alter(drop_checks="positive", add_checks={"small": "twice < 10"})
    with pytest.raises(lechwe.InvalidInputError, match="check 'small'"):
        table.update({"id": 1, "n": 5})


def test_checks_are_a_dict_of_text(tmp_path):
    with pytest.raises(lechwe.InvalidInputError, match="checks must be a dict"):
        lechwe.create(tmp_path, "id int", checks=["id > 0"])
