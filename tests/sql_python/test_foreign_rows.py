"""SQL on rows that another engine has written without regard to the key."""

import deltalake
import pyarrow as pa
import pytest

import lechwe


def lake_with(folder, key):
    deltalake.write_deltalake(folder / "t", pa.table({"id": [1, 2], "a": ["a", "b"]}))
    lechwe.adopt(folder / "t", key="id")
    deltalake.write_deltalake(folder / "t", pa.table({"id": pa.array([key], pa.int64()), "a": ["x"]}), mode="append")
    return lechwe.connect(folder)


@pytest.mark.parametrize("key", [1, None])
@pytest.mark.parametrize("doomed", ["a", "x"])
def test_a_delete_removes_only_the_rows_that_it_matches(tmp_path, key, doomed):
    lake = lake_with(tmp_path, key)
    assert len(lake.sql("from t where id = 1").to_tuples()) == (2 if key else 1)
    lake.sql("delete from t where a = ?", [doomed])
    assert {a for (a,) in lake.sql("select a from t").to_tuples()} == {"a", "b", "x"} - {doomed}


@pytest.mark.parametrize(
    "change", ["a = 'z' where a = 'a'", "id = 9 where a = 'a'", "id = if(a = 'a', 9, id) where id = 1"]
)
def test_an_update_of_a_key_with_two_rows_is_refused(tmp_path, change):
    lake = lake_with(tmp_path, 1)
    with pytest.raises(lechwe.DuplicateKeyError, match=r"several rows with the key \(id\) = \(1\)"):
        lake.sql(f"update t set {change}")
    lake.sql("update t set a = 'c' where id = 2; insert or replace into t values (1, 'y')")
    assert lake.sql("from t order by id").to_tuples() == [(1, "y"), (2, "c")]
