"""Every operator and function that a rule may have, and rows at the edges of what each takes."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa

import lechwe

NAN, INF = float("nan"), float("inf")
TIMES = [
    datetime(1970, 1, 1),
    datetime(1969, 12, 31, 23, 59, 59, 999999),
    datetime(2024, 2, 29, 23, 59, 59, 500000),
    datetime(2024, 3, 10, 2, 30),  # New York skipped it.
    datetime(2021, 1, 3, 12, 1, 2),
    datetime(1500, 3, 1, 0, 0, 0, 1),
    datetime(1582, 10, 10, 5),  # So did the Julian calendar.
    datetime(9998, 12, 31, 23, 59, 59),
    datetime(2, 1, 1, 1),
]


def decimals(text, precision, scale):
    return pa.array([Decimal(word) for word in text.split()], pa.decimal128(precision, scale))


VALUES = {
    "tiny": pa.array([0, 1, -1, 127, -127, 7, -7], pa.int8()),
    "i": pa.array([0, 1, -1, 7, -7, 46340, -46340, 2], pa.int32()),
    "big": pa.array([0, 3, -3, 2**53 + 1, -(2**61), 2**31, 10], pa.int64()),
    "money": decimals("0 0.05 -0.05 2.5 -2.5 99999999.99 -1.45 0.1 1.15", 10, 2),
    "wide": decimals("0 0.1 -1234567890123456789012.345678 9007199254740993.000001 0.000005", 30, 6),
    "f": pa.array([0.0, -0.0, 0.1, -2.5, 16777216.0, NAN, INF, 1e-40], pa.float32()),
    "x": pa.array([0.0, -0.0, 0.1, -2.5, 1e308, NAN, INF, -INF, 5e-324, 7.0], pa.float64()),
    "finite": pa.array([0.0, -0.5, 0.5, 2.5, -2.5, 1e9, 0.49999999999999994], pa.float64()),
    "s": pa.array(["", "a", " a b ", "it's", "a\\b", "50%", "a_b", "Žluť", "😀e\u0301", "a\nb", "\ta\t", "ａ", "aab"]),
    "t": pa.array(["", "a", "b", "😀", "A"]),
    "flag": pa.array([True, False]),
    "bytes": pa.array([b"", b"\x00", b"\xff", b"a"]),
    "d": pa.array([time.date() for time in TIMES] + [date(2024, 12, 30)]),
    "wall": pa.array(TIMES, pa.timestamp("us")),
    "ts": pa.array([time.replace(tzinfo=UTC) for time in TIMES], pa.timestamp("us", "UTC")),
    "order": pa.array([1, 2], pa.int32()),
    "nest": pa.array([{"n": 1, "at": TIMES[2].replace(tzinfo=UTC)}, {"n": None, "at": None}]),
}


def edge_rows(count=400):
    """Each column goes through its values and NULL, and slips at each turn, so that most pairs meet."""
    columns = {"id": pa.array(range(count))}
    for slip, (name, values) in enumerate(VALUES.items()):
        cycle = pa.concat_arrays([values, pa.nulls(1, values.type)])
        columns[name] = cycle.take([(row + row // (17 + slip)) % len(cycle) for row in range(count)])
    return pa.table(columns)


TYPES = {
    "boolean": pa.bool_(),
    "tinyint": pa.int8(),
    "int": pa.int32(),
    "bigint": pa.int64(),
    "float": pa.float32(),
    "double": pa.float64(),
    "decimal(10,1)": pa.decimal128(10, 1),
    "decimal(38,8)": pa.decimal128(38, 8),
    "string": pa.string(),
    "date": pa.date32(),
    "timestamp_ntz": pa.timestamp("us"),
    "timestamp": pa.timestamp("us", "UTC"),
}


def listed(by_type):
    """Of each expression: the name of a column for it, its type and its text."""
    pairs = [(kind, sql.strip()) for kind, text in by_type.items() for sql in text.replace("\n", ";").split(";")]
    return [(f"g{number}", kind, sql) for number, (kind, sql) in enumerate(pairs) if sql]


IN_DUCKDB = listed(
    {
        "boolean": r"""
        i = tiny; i <> big; i < money; money <= wide; money > 0.05; x >= 0.1; x = 0; x > finite; f = x; f > 0.1
        f = i; big = x; money = x; s < t; s >= 'a'; bytes = bytes; flag = true; flag < (i > 0); "order" > 1
        i is distinct from tiny; x is not distinct from f; s is null; nest is not null; nest.n = 1; flag is true
        flag is not false; not flag; flag and i > 0; flag or i > 0 and s = 'a'; not (flag or i > 0)
        (flag or i > 0) and s = 'a'; i between -1 and 2; money not between i and 2.5; i in (1, 7, null)
        s not in ('a', 'it''s', 'a\b'); money in (0, 2.5); big in (0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11)
        d in ('1970-01-01', date '2024-02-29'); s like 'a%'; s not like '_'; s like 'a_b'; s like '%\%'; s like '___'
        s like '%!%' escape '!'; s like 'a\_b' escape '\'; s not like '%!!\' escape '!'; s like ''; isnan(x); isnan(f)
        d > '1970-01-01'; d = wall; wall < '2024-02-29 23:59:59.5'; wall >= date '2024-03-10'; ts >= '2024-03-10'
        ts > timestamptz '2024-03-01 00:59:59+01:00'; ts = nest."at"; i::boolean; i = 0 or 10 / i > 2
        x = 'Infinity'::double; i <> 0 and 10 % nullif(i, 0) = 0""",
        "tinyint": "-tiny; abs(tiny); (i % 100)::tinyint",
        "int": """
        i + 1; i - -1; i * i; -(-i); i - (tiny - 1); 2 * (i + tiny) % 9; i % 3; mod(i, -3); flag::int
        length(s); strlen(s)
        instr(s, t); position(t in s); year(d); quarter(wall); month(ts); day(ts); dayofmonth(d); dayofyear(wall)
        hour(wall); minute(wall); second(wall); hour(ts); minute(ts); second(ts); extract(year from ts)
        date_part('month', d); d - date '2000-01-01'; coalesce(i, tiny, 0); ifnull(i, -1); nullif(i, 7); 5; null
        greatest(i, tiny); least(i, tiny, null); case when flag then i when i > 0 then tiny end; if(flag, 1, 0)
        case s when 'a' then 1 else 2 end; floor(finite); ceil(money)""",
        "bigint": "big + i; big * 2; big // 4; i // -2; big % 7; i + 3000000000; i; case when i <> 0 then big // i end",
        "float": "f + f; f * 2; f - 0.1; abs(f); i; money; coalesce(f, 0); finite",
        "double": """
        x + finite; x * 10; x - 1e-3; -x; x / 3; i / 2; big / 10; money / 3; i / nullif(tiny, 0); x * money; f; big
        money; abs(x); greatest(x, finite); least(x, f); floor(finite); ceiling(finite); coalesce(x, 1.5)""",
        "decimal(10,1)": "money; round(money, 1); round(money); floor(money); i",
        "decimal(38,8)": """
        money + i; money - wide; wide * tiny; money * 1.175; money * i; wide * 2; -money; abs(wide); big + 0.5
        coalesce(money, wide, 0); greatest(money, i); round(wide, 5); ceil(wide)""",
        "string": r"""
        s || t; s || '-' || i; concat(s, t, big); concat_ws('/', s, t); upper(s); lower(s); trim(s); ltrim(s); rtrim(s)
        substring(s, 2); substr(s, 1, 2); substring(s from 3 for 0); left(s, 2); right(s, 2); right(s, 0); md5(s)
        replace(s, t, '\'); big; flag; d; 'it''s \ "so"'; greatest(s, t); strftime(ts, '%Y-%m-%d'); strftime(d, '%Y%m')
        strftime(wall, '%d/%m')""",
        "date": "wall; ts; ts::date; date(wall); d + 1; d - tiny; date_trunc('month', ts); greatest(d, '2000-01-01')",
        "timestamp_ntz": """
        d; date_trunc('year', d); date_trunc('quarter', wall); date_trunc('week', wall); date_trunc('day', wall)
        least(wall, d)""",
        "timestamp": "ts; coalesce(ts, '2000-01-01 00:00:00')",
    }
)
# Delta allows these in checks alone.
CHECKS_IN_DUCKDB = ["starts_with(s, t)", "ends_with(s, t)", "contains(s, t)"]

# What is spelled differently in Spark, or means something else there.
IN_SPARK = listed(
    {
        "boolean": r"""
        i <=> tiny; i == 1; i != -1; ! flag; `order` > 1; order > 1; nest . `n` = 1; s = "a"; s = 'it\'s'; s = 'a\\b'
        s = r'a\b'; s = 'a\nb'; s LIKE '%\%'; s LIKE 'a\_b'; s LIKE '%\\\\%'; s NOT LIKE '%/%' ESCAPE '/'; isnan(x)
        f > 0.1; f = 0.1F; f >= 0; f < tiny; wide = x; wide > 9007199254740993D; ts > '2024-02-29 23:59:59'; ts >= d
        ts = wall; ts < TIMESTAMP '2024-03-01 00:00:00'; wall < TIMESTAMP_NTZ '2024-03-01 00:00:00'; x < .5; x < 1E2""",
        "tinyint": "tiny * 1Y; CAST(tiny AS BYTE)",
        "int": """
        tiny + 1; CAST(finite AS INT); CAST(money AS INT); pmod(i, 3); nvl(i, 0); octet_length(s); char_length(s)
        YEAR(ts); MONTH(ts); DAY(ts); HOUR(ts); datediff(d, ts); i + 1S; i % -2""",
        "bigint": "i * 2L; i DIV 2; floor(finite); ceil(finite); CAST(ts AS LONG)",
        "double": "i / 4; x * 2D; f + 0.5; CAST(wide AS DOUBLE); f / 2D",
        "float": "CAST(wide AS FLOAT)",
        "decimal(38,8)": "CAST(money * money * 3BD AS DECIMAL(38,8)); CAST(CAST(money AS DECIMAL) AS DECIMAL(38,8))",
        "string": """
        concat(s, t); SUBSTRING(s FROM 0 FOR 2); CAST(i AS STRING); ucase(s); DATE_FORMAT(ts, 'yyyy-MM-dd-HH')
        date_format(d, 'yyyy-MM'); date_format(wall, 'yyyyMMdd HH:mm:ss'); trim(concat('\u00a0', s))""",
        "date": """
        CAST(ts AS DATE); to_date(wall); date_add(d, 1); date_sub(ts, i % 9)
        trunc(d, 'MM'); trunc(ts, 'week')""",
        "timestamp_ntz": "CAST(ts AS TIMESTAMP_NTZ)",
        "timestamp": """
        date_trunc('YEAR', ts); date_trunc('DD', ts); date_trunc('hour', ts); date_trunc('minute', wall)
        date_trunc('second', ts); date_trunc('month', d); CAST(d AS TIMESTAMP)""",
    }
)


def differences(expressions, ours, theirs):
    """The first row in which each expression differs, where NaN equals NaN."""
    found = {}
    for name, _, sql in expressions:
        for row, (a, b) in enumerate(zip(ours[name].to_pylist(), theirs[name].to_pylist(), strict=True)):
            if a != b and (a == a or b == b):
                found.setdefault(sql, (row, a, b))
    return found


def create_with_all(path, expressions):
    """A table that has the edge rows, and a generated column for each expression."""
    rows = edge_rows()
    schema = pa.schema([*rows.schema, *[pa.field(name, TYPES[kind]) for name, kind, _ in expressions]])
    table = lechwe.create(path, schema, key="id", generated={name: sql for name, _, sql in expressions})
    table.upsert(rows, commit=True)
    return table
