#include "expr/filter.h"

#include <arrow/array.h>
#include <arrow/array/concatenate.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "base/parallel.h"
#include "expr/schema_text.h"
#include "schema/value.h"
#include "support/support.h"

namespace lechwe::test {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using Batch = std::shared_ptr<arrow::RecordBatch>;

Batch Rows(const std::string& schema, std::string_view json) {
  return BatchOf(Must(ParseSchema(schema))->fields(), json);
}

std::vector<int> Kept(const Filter& filter, const Batch& batch) {
  const auto keep = Must(filter.Evaluate(*Must(batch->SelectColumns(filter.columns()))));
  EXPECT_EQ(keep->length(), batch->num_rows());
  std::vector<int> rows;
  for (int row = 0; row < keep->length(); ++row) {
    if (keep->Value(row)) rows.push_back(row);
  }
  return rows;
}

std::vector<int> Kept(const std::string& condition, const Batch& batch) {
  return Kept(*Must(Filter::Parse(condition, batch->schema())), batch);
}

Batch Orders() {
  return Rows("id bigint, Name string, amount decimal(10,2), seen timestamptz",
              R"([[1, "kob", "1.50", "2024-03-01T00:00:00Z"], [2, null, "20.00", null],
                  [3, "a name too long to be inlined", null, "2024-03-01T23:30:00Z"]])");
}

auto Parse(const std::string& condition) { return Filter::Parse(condition, Orders()->schema()); }

TEST(Filter, KeepsOnlyRowsWhereTheConditionIsTrue) {
  EXPECT_THAT(Kept("amount > 1.5", Orders()), ElementsAre(1));
  EXPECT_THAT(Kept("not amount > 1.5", Orders()), ElementsAre(0));
  EXPECT_THAT(Kept("NAME like '%long%' or ID = 1 -- comment", Orders()), ElementsAre(0, 2));
  EXPECT_THAT(Kept("true", Orders()), ElementsAre(0, 1, 2));
  EXPECT_THAT(Kept("1 = 2", Orders()), IsEmpty());
  EXPECT_THAT(Kept("seen < now() - interval 1 day", Orders()), ElementsAre(0, 2));
  EXPECT_THAT(Kept("case when id > 9 then 'x'::int else 1 end = id", Orders()), ElementsAre(0));
}

TEST(Filter, ParametersAreValuesAndNeverSql) {
  const auto kept = [](const std::string& condition, const Parameters& parameters) {
    return Kept(*Must(Filter::Parse(condition, Orders()->schema(), parameters)), Orders());
  };
  EXPECT_THAT(kept("name = ? or id = ?", {.positional = {"kob", 3}}), ElementsAre(0, 2));
  EXPECT_THAT(kept("name = ?", {.positional = {"' or true --"}}), IsEmpty());
  EXPECT_THAT(kept("seen > $since and name <> '$since'", {.named = {{"since", "2024-03-01 12:00"}}}), ElementsAre(2));
  EXPECT_THAT(Filter::Parse("id = 1", Orders()->schema(), {.positional = {1}}),
              FailsWith(ErrorKind::kInvalidInput, "parameter $1, which the SQL does not have"));
}

TEST(Filter, AListParameterSkipsFilesAsAListOfLiteralsDoes) {
  const auto ids = Must(Rows("ids bigint[]", "[[[1, 3]]]")->column(0)->GetScalar(0));
  const auto filter = Must(Filter::Parse("id in ?", Orders()->schema(), {.positional = {ids}}));
  EXPECT_THAT(Kept(*filter, Orders()), ElementsAre(0, 2));
  EXPECT_EQ(filter->predicate().op, Predicate::Op::kOr);
}

TEST(Filter, ReadsTimesWithoutAZoneAsUtc) {
  EXPECT_THAT(Kept("seen = '2024-03-01 23:30:00'", Orders()), ElementsAre(2));
  EXPECT_THAT(Kept("seen = '2024-03-02 01:30:00+02'", Orders()), ElementsAre(2));
  EXPECT_THAT(Kept("seen::date = '2024-03-01'", Orders()), ElementsAre(0, 2));
}

TEST(Filter, ListsTheColumnsThatItReads) {
  EXPECT_THAT(Must(Parse("amount > id and amount < 9"))->columns(), ElementsAre(0, 2));
}

TEST(Filter, RefusesAllButOneConditionOnOneRow) {
  const std::pair<std::string, const char*> cases[] = {
      {"idd = 1", "idd"},
      {"id = = 1", "syntax error"},
      {"", "syntax error"},
      {"id = 'abc'", "abc"},
      {"id + 1", "true or false"},
      {"id = 1; select 2", "one condition"},
      {"id = 1 limit 1", "one condition"},
      {"id = 1 group by all", "one condition"},
      {"id = 1 union select 2", "one condition"},
      {std::string("id = 1\0 or true", 15), "one condition"},
      {"id in (select 1)", "subqueries"},
      {"exists (from read_csv('orders.csv'))", "subqueries"},
      {"sum(id) > 1", "aggregates"},
      {"row_number() over () = 1", "window"},
      {"id = ?", "no value was given for parameter $1"},
  };
  for (const auto& [condition, text] : cases) {
    EXPECT_THAT(Parse(condition), FailsWith(ErrorKind::kInvalidInput, text)) << condition;
  }
}

TEST(Filter, AFailureOnSomeRowIsAnError) {
  const auto filter = Must(Parse("name::int > 0"));
  EXPECT_THAT(filter->Evaluate(*Must(Orders()->SelectColumns({1}))), FailsWith(ErrorKind::kInvalidInput, "kob"));
}

TEST(Filter, ReadsLongSlicesOfNestedColumnsFromManyThreads) {
  const Batch three = Rows("n int, b boolean, s struct(a int, t string[]), l int[], m map(string, struct(x int))", R"([
      [1, true, {"a": 1, "t": ["x"]}, [1, 2], [["k", {"x": 1}]]],
      [2, null, null, null, null],
      [3, false, {"a": null, "t": [null, "y"]}, [null, 5], [["j", null], ["k", {"x": 7}]]]])");
  const Batch all = Must(arrow::ConcatenateRecordBatches(std::vector<Batch>(2000, three)));
  const std::pair<const char*, int> cases[] = {
      {"b", 0},         {"s.a = 1", 0},      {"s is null", 1}, {"s.t[2] = 'y'", 2},
      {"l is null", 1}, {"m['k'].x = 7", 2}, {"5 in l", 2},    {"len(list_filter(l, lambda v: v > n + 1)) = 1", 2}};
  for (const auto& one : cases) {
    const char* const condition = one.first;
    const int remainder = one.second;
    const auto filter = Must(Filter::Parse(condition, all->schema()));
    Must(ParallelFor(11, [&](size_t offset) {
      std::vector<int> expected;
      for (int row = 0; row < 5000; ++row) {
        if ((row + static_cast<int>(offset)) % 3 == remainder) expected.push_back(row);
      }
      EXPECT_EQ(Kept(*filter, all->Slice(static_cast<int64_t>(offset), 5000)), expected) << condition << offset;
      return Status::OK();
    }));
  }
}

// The tightest statistics that the contract allows.
Statistics StatisticsOf(const Batch& batch) {
  const auto less = [](const Value& left, const Value& right) { return left < right; };
  Statistics statistics{.rows = batch->num_rows()};
  for (const auto& column : batch->columns()) {
    std::vector<Value> values;
    for (int64_t row = 0; row < column->length(); ++row) {
      if (column->IsValid(row)) values.push_back(Must(ValueAt(*column, row)));
    }
    const bool nan = std::ranges::any_of(values, [](const Value& value) {
      return std::holds_alternative<double>(value) && std::isnan(std::get<double>(value));
    });
    statistics.columns.push_back({.nulls = column->null_count()});
    if (values.empty() || nan) continue;
    statistics.columns.back().min = std::ranges::min(values, less);
    statistics.columns.back().max = std::ranges::max(values, less);
  }
  return statistics;
}

TEST(Predicate, SkipsInThePlainCases) {
  const Batch batch = Rows("i int, d decimal(10,2), f float, s string, day date, t timestamp, z timestamptz, b boolean",
                           R"([[1, "1.00", 1, "b", 19783, "2024-03-01", "2024-03-01T00:00:00Z", true],
                               [5, "5.00", 5, "d", 19784, "2024-03-02", "2024-03-02T00:00:00Z", true]])");
  for (const char* condition : {"i = 7",
                                "7 < i",
                                "i > 2 + 3",
                                "i >= 6.5",
                                "i between 6 and 9",
                                "i not between 0 and 9",
                                "i in (0, 6)",
                                "i is null",
                                "not (i <= 5)",
                                "i < 1 or i > 5",
                                "i > 5 and s like '%x'",
                                "d > 5",
                                "d < 0.985",
                                "f > 6::double",
                                "s = 'a'",
                                "day > '2024-03-02'",
                                "day > timestamp '2024-03-05 12:00:00'",
                                "t < date '2024-03-01'",
                                "t > now()",
                                "z > timestamp '2024-03-02'",
                                "z > '2024-03-02 02:00:00+02'",
                                "not b"}) {
    EXPECT_FALSE(MayMatch(Must(Filter::Parse(condition, batch->schema()))->predicate(), StatisticsOf(batch)))
        << condition;
  }
}

// Values and constants that lie close together, where a careless cast would show.
struct Domain {
  std::string type;
  std::vector<std::string> values;  // JSON
  std::vector<std::string> constants;
  std::vector<std::string> casts;
};

std::vector<Domain> Domains() {
  const std::vector<std::string> numbers = {"0",
                                            "1",
                                            "2",
                                            "-1",
                                            "1.5",
                                            "-0.5",
                                            "1.005",
                                            "0.995",
                                            "0.1",
                                            "1e-1",
                                            "1.5::double",
                                            "-0.0::float",
                                            "'1.5'",
                                            "16777217",
                                            "'nan'::double",
                                            "'inf'::float",
                                            "300",
                                            "null",
                                            "1e300",
                                            "1e-300",
                                            "0.1::float",
                                            "16777216::float",
                                            "9007199254740993",
                                            "9007199254740992e0"};
  const std::vector<std::string> number_casts = {"int", "hugeint", "float", "double", "decimal(30,1)", "decimal(30,4)"};
  const std::vector<std::string> times = {"'1970-01-01'",
                                          "date '1970-01-02'",
                                          "date '1969-12-31'",
                                          "'infinity'::timestamp",
                                          "timestamp '1969-12-31 23:59:59.999999'",
                                          "timestamp '1970-01-01 00:00:00.000001'",
                                          "timestamp_ns '1970-01-01 00:00:00.000000500'",
                                          "timestamptz '1970-01-01 01:00:00+01'",
                                          "timestamptz '1970-01-01 12:00:00+00'",
                                          "timestamptz '1500-01-01 00:00:00+00'"};
  const std::vector<std::string> time_casts = {"date", "timestamp", "timestamptz", "timestamp_s"};
  const std::vector<std::string> micros = {"-1", "0", "1", "86400000000", "-14831769600000000"};
  const std::vector<std::string> floats = {"NaN", "Inf", "-Inf", "-0.0", "0.0", "0.1", "1.5", "16777216"};
  return {
      {"tinyint", {"-128", "-1", "0", "1", "2", "127"}, numbers, number_casts},
      {"int", {"-1", "0", "1", "2", "16777216", "16777217"}, numbers, number_casts},
      {"bigint", {"0", "1", "2", "9007199254740992", "9007199254740993"}, numbers, number_casts},
      {"float", floats, numbers, number_casts},
      {"double", floats, numbers, number_casts},
      {"decimal(10,2)", {R"("0.99")", R"("1.00")", R"("1.01")", R"("1.50")", R"("-0.50")"}, numbers, number_casts},
      {"decimal(30,1)", {R"("0.1")", R"("1.5")", R"("9007199254740993.0")"}, numbers, number_casts},
      {"date", {"-1", "0", "1", "-171664"}, times, time_casts},
      {"timestamp", micros, times, time_casts},
      {"timestamptz", micros, times, time_casts},
      {"string",
       {R"("")", R"("a")", R"("B")", R"("é")", R"("10")", R"("9")"},
       {"''", "'a'", "'b'", "'é'", "'9'", "9", "'A' collate nocase"},
       {"string collate nocase", "int"}},
      {"blob", {R"("")", R"("a")", R"("é")"}, {"'a'", R"('\xFF'::blob)", R"('\x00'::blob)"}, {"string"}},
      {"boolean", {"true", "false"}, {"true", "false", "1", "null"}, {"int"}},
  };
}

class RandomCases {
 public:
  RandomCases(Domain domain, unsigned seed) : domain_(std::move(domain)), random_(seed) {}

  std::string Condition(int depth) {
    const std::string column = Below(4) > 0 ? "x" : "(x::" + Pick(domain_.casts) + ")";
    const std::string op = Pick({" = ", " <> ", " < ", " <= ", " > ", " >= ", " is distinct from "});
    const std::string first = Pick(domain_.constants);
    const std::string second = Pick(domain_.constants);
    switch (Below(depth > 0 ? 9 : 6)) {
      case 0:
        return first + op + column;
      case 1:
        return column + Pick({" in (", " not in ("}) + first + ", " + second + ")";
      case 2:
        return column + Pick({" between ", " not between "}) + first + " and " + second;
      case 3:
        return column + Pick({" is null", " is not null"});
      case 4:
      case 5:
        return column + op + first;
      case 6:
        return "not (" + Condition(depth - 1) + ")";
      default:
        return "(" + Condition(depth - 1) + Pick({") and (", ") or ("}) + Condition(depth - 1) + ")";
    }
  }

  std::string Json() { return "[" + Row() + (Below(2) == 0 ? "" : "," + Row()) + "]"; }

 private:
  size_t Below(size_t limit) { return random_() % limit; }
  std::string Pick(const std::vector<std::string>& choices) { return choices[Below(choices.size())]; }
  std::string Row() { return "[" + (Below(6) == 0 ? "null" : Pick(domain_.values)) + "]"; }

  Domain domain_;
  std::mt19937 random_;
};

TEST(Predicate, NeverSkipsABatchInWhichARowIsKept) {
  unsigned seed = 1;
  for (const Domain& domain : Domains()) {
    const auto schema = Must(ParseSchema("x " + domain.type));
    RandomCases random(domain, ++seed);
    int skipped = 0;
    for (int i = 0; i < 500; ++i) {
      const std::string condition = random.Condition(i % 3);
      const auto filter = Filter::Parse(condition, schema);
      if (Is(filter.status(), ErrorKind::kInvalidInput)) continue;  // Types that do not compare.
      for (int j = 0; j < 12; ++j) {
        const std::string json = random.Json();
        const Batch batch = BatchOf(schema->fields(), json);
        if (MayMatch(Must(filter)->predicate(), StatisticsOf(batch))) continue;
        const auto keep = (*filter)->Evaluate(*batch);
        if (Is(keep.status(), ErrorKind::kInvalidInput)) continue;  // A cast that overflows.
        ASSERT_EQ(Must(keep)->true_count(), 0) << domain.type << ": " << condition << " on " << json;
        ++skipped;
      }
    }
    EXPECT_GT(skipped, 300) << domain.type;
  }
}

}  // namespace
}  // namespace lechwe::test
