"""Makes random statements on a table t, each of which has one right outcome."""

import re
from dataclasses import dataclass, replace
from random import Random

LONG = "repeat('x', 300)"  # Longer than any statistic keeps.

# Few values, so that filters meet them, and awkward ones.
VALUES = {
    "boolean": ["true", "false"],
    "smallint": ["0", "1", "-1", "32767", "-32768"],
    "int": ["0", "1", "7", "-1", "2147483647", "-2147483648"],
    "bigint": ["0", "1", "-5", "9007199254740993", "9223372036854775807", "-9223372036854775808"],
    "float": ["0.1", "1.5", "-2", "'nan'", "'inf'"],
    "double": ["0.1", "1.5", "0", "'-0.0'", "1e308", "-1e-308", "'nan'", "'inf'", "'-inf'"],
    "decimal(9,2)": ["0", "0.01", "-0.01", "19.90", "9999999.99", "-9999999.99"],
    "decimal(18,4)": ["0", "19.90", "-0.0001", "99999999999999.9999"],
    "decimal(38,6)": ["0", "19.90", "-0.000001", f"{'9' * 32}.999999", f"-{'9' * 32}.999999"],
    "varchar": [
        *("''", "'a'", "'a '", "'ab'", "'B'", "'it''s'", "'é日本'", "'twelve bytes'", "'thirteen byte'", "chr(0)"),
        *(LONG, f"{LONG} || 'a'", f"{LONG} || 'z'", "repeat(chr(1114111), 100)"),
    ],
    "blob": ["''", r"'\x00'", r"'\xFF\xFE'", "'abc'", r"repeat('\xFF', 100)"],
    "date": ["'0001-01-01'", "'1969-12-31'", "'1970-01-01'", "'2024-02-29'", "'9999-12-31'"],
    "timestamp": ["'1969-12-31 23:59:59.999999'", "'2024-02-29'", "'2024-02-29 12:00:00.000001'"],
    "timestamptz": ["'1900-01-01 00:00:00+00'", "'2024-02-29 12:00:00.000999+00'", "'2024-02-29 14:00:00+02'"],
    "struct(n int, s varchar, deep struct(x double))": [
        "{n: 1, s: 'a', deep: {x: 1.5}}",
        "{n: 7, s: '', deep: {x: 'nan'::double}}",
        f"{{n: null, s: {LONG}, deep: {{x: null}}}}",
        "{n: null, s: null, deep: null}",
    ],
    "varchar[]": ["[]", "[null]", "['a']", f"['a', null, {LONG}]"],
    "map(varchar, int)": ["map {}", "map {'a': 1}", "map {'a': null, 'b': 7}"],
}
PARTS = {
    "struct(n int, s varchar, deep struct(x double))": {".n": "int", ".s": "varchar", ".deep.x": "double"},
    "varchar[]": {"[1]": "varchar"},
    "map(varchar, int)": {"['a']": "int"},
}
WIDER = {"smallint": "int", "int": "bigint", "float": "double", "decimal(9,2)": "decimal(18,4)"}
REGIONS = ["'eu'", "'us'", "'a/b=c %20'", "'é'", "null"]


@dataclass(frozen=True)
class Column:
    name: str
    type: str


@dataclass(frozen=True)
class Shape:
    key: tuple[str, ...] = ()  # Of id and code, which is a function of id.
    options: str = ""


class RandomSql:
    def __init__(self, random: Random, shape: Shape, ids: int):
        self.random = random
        self.shape = shape
        self.ids = ids  # Most are below this.
        self.names = (f"c{number}" for number in range(10**6))
        self.free = [Column(next(self.names), type) for type in random.sample(list(VALUES), 8)]
        self.moves = 0

    def create(self):
        columns = ["id bigint not null", "code varchar not null", "seq int not null", "region varchar"]
        columns += [f"{column.name} {column.type}" for column in self.free]
        key = [f"primary key ({', '.join(self.shape.key)})"] if self.shape.key else []
        return f"create table t ({', '.join(columns + key)})"

    # Values

    def chance(self, share):
        return self.random.random() < share

    def constant(self, type):
        return f"({'null' if self.chance(0.1) else self.random.choice(VALUES[type])})::{type}"

    def pick(self, choices, type, by):
        """One of a few of the choices for each value of `by`, so that files differ in their statistics."""
        some = self.random.choices(choices, k=self.random.choice([1, 2, 8]))
        position = f"1 + (hash({by}, {self.random.randrange(1000)}) % {len(some)})::int"
        return f"[{', '.join(f'({choice})::{type}' for choice in some)}][{position}]"

    def value(self, column, by):
        if column.type in ("bigint", "double", "varchar") and self.chance(0.3):
            return f"({by} * 3)::{column.type}"  # Too many for a dictionary.
        return self.pick([*VALUES[column.type], "null"], column.type, by)

    def id(self):
        return self.random.randrange(-2, self.ids + 2)

    def rows(self, count=None):
        """A query with the table's columns and no key twice."""
        count = count or self.random.choice([1, 1, 3, 20, self.ids // 4])
        step = self.random.choice([1, 1, 3])
        first = 0 if count == self.ids else self.random.randrange(self.ids + self.ids // 2)
        values = ["i as id", f"{self.code('i')} as code", f"{self.pick(['1', '2', '3'], 'int', 'i')} as seq"]
        values.append(f"{self.pick(REGIONS, 'varchar', 'i')} as region")
        values += [f"{self.value(column, 'i')} as {column.name}" for column in self.free]
        order = self.random.choice(["", "order by hash(i)"])
        return f"select {', '.join(values)} from range({first}, {first + count * step}, {step}) r(i) {order}"

    @staticmethod
    def code(id):
        return f"('a rather long key ' || ({id}) // 3)"

    # Filters

    def operand(self):
        """An expression on one column, and a maker of constants for it."""
        column = self.random.choice([None, None, *self.free])
        if column is None:
            return self.random.choice(
                [
                    ("t.id", lambda: str(self.id())),
                    ("t.id", lambda: f"{self.id()}.{self.random.choice('05')}"),
                    ("t.code", lambda: self.code(self.id())),
                    ("t.region", lambda: f"{self.random.choice(REGIONS)}::varchar"),
                ]
            )
        part, type = self.random.choice(list(PARTS.get(column.type, {"": column.type}).items()))
        return f"t.{column.name}{part}", lambda: self.constant(type)

    def filter(self, depth=2):
        if depth and self.chance(0.4):
            left, right = self.filter(depth - 1), self.filter(depth - 1)
            return self.random.choice([f"({left} and {right})", f"({left} or {right})", f"not ({left})"])
        operand, constant = self.operand()
        column = self.random.choice(self.free)
        comparison = self.random.choice(["=", "<>", "<", "<=", ">", ">=", "is distinct from", "is not distinct from"])
        several = ", ".join(constant() for _ in range(self.random.choice([1, 2, 9])))
        id = self.id()
        return self.random.choice(
            [
                *[f"({operand} {comparison} {constant()})"] * 4,
                f"({operand} between {constant()} and {constant()})",
                f"({operand} {self.random.choice(['in', 'in', 'not in'])} ({several}))",
                f"({operand} {self.random.choice(['in', 'in', 'not in'])} (select unnest([{several}])))",
                f"({operand} is {self.random.choice(['', 'not '])}null)",
                f"(t.{column.name} is {self.random.choice(['', 'not '])}null)",
                f"({operand}::varchar like {self.random.choice(["'a%'", "'%1'", "'%x%'", f"{LONG} || '%'"])})",
                f"(t.id = {id} and t.code = {self.code(id)})",
                f"(t.id % 7 = {id % 7})",
            ]
        )

    # Statements

    def query(self):
        operand, constant = self.operand()
        plain = f"if({operand}::varchar = '-0.0', '0.0', {operand}::varchar)"  # Of equal values, any may be given.
        where = f"where {self.filter()}"
        columns = ", ".join(self.operand()[0] for _ in range(3))
        limit = self.random.choice([0, 1, 5, 3000])
        order = f"{self.random.choice(['asc', 'desc'])} nulls {self.random.choice(['first', 'last'])}"
        join = self.random.choice(["join", "left join", "right join", "semi join", "anti join"])
        few = f"(values ({constant()}), ({constant()})) few(v)"
        extreme = "if({0}(v)::varchar = '-0.0', '0.0', {0}(v)::varchar)"
        return self.random.choice(
            [
                f"select count(*), sum(hash(t)) from t {where}",
                f"select count(*), sum(hash({columns})) from t {where}",
                f"select count(*) from t {self.random.choice(['', where])}",
                f"select * from t where id in ({self.id()}, {self.id()})",
                f"select count(v), {extreme.format('min')}, {extreme.format('max')} from (select {operand} v from t)",
                f"select {plain} from t {self.random.choice(['', where])} order by {operand} {order} limit {limit}",
                f"select count(*) from (from t {self.random.choice(['', where])} limit {limit} offset {limit // 2})",
                f"select count(*) from t {where} group by {operand}",
                f"select count(*), sum(hash(t.id)) from t {join} {few} on {operand} = v",
                f"select count(*), sum(hash(t)) from t {join} (select id + 1 as next from t {where}) on id = next",
            ]
        )

    def assignments(self, by, source=None):
        chosen = self.random.sample(self.free, self.random.choice([1, 2, len(self.free)]))
        values = {column.name: self.value(column, by) for column in chosen}
        if self.chance(0.3):
            values["region"] = self.pick(REGIONS, "varchar", by)
        if self.chance(0.3):
            values["seq"] = f"t.seq {self.random.choice('+-')} 1"
        return ", ".join(
            f"{name} = {f'{source}.{name}' if source and self.chance(0.6) else value}" for name, value in values.items()
        )

    def write(self):
        self.moves += 1
        where = f"where {self.filter()}"
        narrow = f"{where} and t.id % 3 = {self.random.randrange(3)}"
        same_key = " and ".join(f"t.{name} = s.{name}" for name in self.shape.key or ["id"])
        some = ", ".join(["id", "code", "seq", *(column.name for column in self.random.sample(self.free, 2))])
        moved = f"id + {self.moves * self.ids * 8 * 1000}"  # To keys that no row has, or nearly none.
        old, new = self.id(), self.id()
        matched = self.random.choice(["delete", "update", f"update set {self.assignments('s.id', 's')}"])
        while re.search(r"t\.\w+\.", condition := self.filter(0)):
            pass  # DuckDB itself cannot bind a struct's field in a condition of MERGE.
        statements = [
            f"insert into t {self.rows()}",
            f"insert into t ({some}) select {some} from ({self.rows()}) s where id not in (select id from t)",
            f"insert into t from ({self.rows()}) s anti join t using (id) returning *",
            f"update t set {self.assignments('id')} {where}",
            f"update t set {self.assignments('id')} where id = {old} returning *",
            f"update t set {self.assignments('s.id', 's')} from ({self.rows()}) s where {same_key}",
            f"update t set id = {moved}, code = {self.code(moved)} {narrow} and id < {self.ids * 8}",
            f"update t set id = {new}, code = {self.code(new)} where id = {old}",
            f"update t set seq = null where id = {old}",
            f"delete from t {narrow}",
            f"delete from t where id in ({old}, {new}) returning *",
            f"delete from t using ({self.rows()}) s where {same_key}",
            f"""merge into t using ({self.rows()}) s on {same_key}
                when matched and {condition} then {matched}
                when matched and s.seq >= t.seq then update set {self.assignments("s.id", "s")}
                when not matched then insert""",
            f"""merge into t using ({self.rows()}) s on {same_key}
                when not matched and s.seq > 1 then insert by name
                when not matched by source and t.id % 5 = 0 and t.id < {old} then delete""",
        ]
        if self.shape.key:
            update = f"do update set {self.assignments('excluded.id', 'excluded')}"
            statements += [
                *[f"insert or replace into t {self.rows()}"] * 2,
                f"insert or replace into t ({some}) select {some} from ({self.rows()})",
                f"insert or ignore into t {self.rows()}",
                f"insert into t {self.rows()} on conflict {update}",
                f"insert into t {self.rows()} on conflict {update} where excluded.seq >= t.seq",
            ]
        return "delete from t" if self.chance(0.01) else self.random.choice(statements)

    def alter(self):
        position = self.random.randrange(len(self.free))
        column, name = self.free[position], next(self.names)
        kind = self.random.choice(["add", "drop", "rename", "widen", "default"])
        if "hudi" in self.shape.options and (kind in ("drop", "rename") or (kind == "widen" and column.type != "int")):
            kind = "add"  # Hudi keeps names, floats and scales, and has made a smallint an int already.
        if kind == "drop" and len(self.free) > 3:
            del self.free[position]
            return f"alter table t drop column {column.name}"
        if kind == "rename":
            self.free[position] = replace(column, name=name)
            return f"alter table t rename column {column.name} to {name}"
        if kind == "widen" and column.type in WIDER:
            self.free[position] = replace(column, type=WIDER[column.type])
            return f"alter table t alter column {column.name} type {WIDER[column.type]}"
        if kind == "default" and column.type in ("smallint", "int", "bigint", "double"):
            return f"alter table t alter column {column.name} set default 42"
        self.free.append(Column(name, self.random.choice(list(VALUES))))
        return f"alter table t add column {name} {self.free[-1].type}"
