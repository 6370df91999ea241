// Row tracking, on a table for which another engine has turned it on. In tests/spark, Spark reads the ids.
#include "table/row_ids.h"

#include <arrow/array/array_primitive.h>
#include <fmt/format.h>

#include <fstream>
#include <nlohmann/json.hpp>
#include <random>

#include "table/fixture.h"
#include "table/upkeep/live_rows.h"

namespace lechwe {
namespace {

using Json = nlohmann::json;

struct Identity {
  bool operator==(const Identity&) const = default;

  int64_t id;
  int64_t version;
};
using Identities = std::map<int64_t, Identity>;  // By key.

class RowIdsTest : public TableTest, public testing::WithParamInterface<int> {
 protected:
  std::vector<Json> Entry(int64_t version) const {
    std::ifstream in(folder_ / fmt::format("_delta_log/{:020}.json", version));
    std::vector<Json> actions;
    for (std::string line; std::getline(in, line);) actions.push_back(Json::parse(line));
    return actions;
  }

  // As version 1.
  void CreateTracked(CreateOptions options, bool enabled = true) {
    options.properties["lechwe.autoCompact"] = "false";
    Create({arrow::field("id", arrow::int64()), arrow::field("p", arrow::int64()), arrow::field("v", arrow::int64())},
           options);
    std::string entry;
    for (Json& action : Entry(0)) {
      if (action.contains("protocol")) {
        action["protocol"]["writerFeatures"].push_back("rowTracking");
        action["protocol"]["writerFeatures"].push_back("domainMetadata");
      } else if (action.contains("metaData")) {
        action["metaData"]["configuration"].update(
            {{"delta.enableRowTracking", enabled ? "true" : "false"},
             {"delta.rowTracking.materializedRowIdColumnName", "_row_id"},
             {"delta.rowTracking.materializedRowCommitVersionColumnName", "_row_version"}});
      } else {
        continue;
      }
      entry += action.dump() + "\n";
    }
    Must(storage_->real->PutIfAbsent(fmt::format("_delta_log/{:020}.json", 1), entry));
    Reopen();
  }

  // As a copy of every row would keep them.
  Identities Read() const {
    const ViewPtr view = Must(TableState::Open(storage_))->Known();
    const Vec<RowAddress> addresses = Must(LiveRows(view->snapshot->segments).Next(SIZE_MAX));
    SegmentRows rows{std::ssize(addresses)};
    Must(KeepRowIds(*view, addresses, rows));
    const auto keys =
        Must(StoredRows(*storage_, view->definition().schema, view->snapshot->segments).Take(0, addresses));
    Identities found;
    for (int64_t i = 0; i < rows.count; ++i) {
      const auto value = [&](const auto& array) { return static_cast<const arrow::Int64Array&>(*array)[i].value(); };
      found[value(keys)] = {value(rows.hidden[0].values), value(rows.hidden[1].values)};
    }
    return found;
  }

  std::string LastTag() const { return Entry(Version()).front()["commitInfo"]["tags"]["delta.rowTracking.preserved"]; }
};

INSTANTIATE_TEST_SUITE_P(Seed, RowIdsTest, testing::Range(0, 6));

TEST_P(RowIdsTest, ARowKeepsItsIdForLifeAndItsVersionUntilItIsUpdated) {
  // With the small budget, writes come in chunks and sorts spill.
  const bool large = GetParam() >= 4;
  const test::BudgetOverride budget(large ? 256 << 10 : MemoryBudget());
  logs_ = GetParam() % 3 == 0;
  CreateTracked({.key = {"id"},
                 .properties = {{"delta.columnMapping.mode", GetParam() == 2 ? "id" : "none"}},
                 .partition_by = GetParam() % 2 == 0 ? Lines() : Lines{"p"}});
  std::mt19937 random(GetParam());
  const uint32_t keys = large ? 5000 : 30;
  std::map<int64_t, Identities> past;
  Identities before;
  std::set<int64_t> used;
  for (int step = 0; step < (large ? 16 : 80) && !HasFailure(); ++step) {
    std::set<int64_t> chosen;
    std::string json;
    for (auto rows = 1 + random() % (keys / 2); rows > 0; --rows) {
      const int64_t key = *chosen.insert(static_cast<int64_t>(random() % keys)).first;
      json += fmt::format(",[{}, {}, {}]", key, random() % 2, random() % 100);
    }
    json = "[" + json.substr(1) + "]";
    const auto choice = step % 2 == 0 ? 8 + random() % 3 : step / 2 % 8;
    SCOPED_TRACE(fmt::format("step {}, choice {}", step, choice));
    Identities expected = before;
    if (choice == 0) Must(table_->Compact());
    if (choice == 1) Must(table_->Compact({.cluster_by = {"v"}}));
    if (choice == 2) Delete("", json);
    if (choice == 3) {
      const auto& [version, then] = *std::next(past.begin(), static_cast<int>(random() % past.size()));
      Must(table_->Restore(version));
      expected = then;
    }
    if (choice == 4) Must(table_->Alter({.mode = step / 16 % 2 == 0 ? Mode::kCopyOnWrite : Mode::kMergeOnRead}));
    if (choice == 5) Must(table_->DeleteWhere(fmt::format("id = {}", *(chosen = {*chosen.begin()}).begin())));
    if (choice == 6) {
      Must(table_->Erase(Batch("", json)));
      past.clear();
    }
    if (choice == 7) Upsert("", json, {.delete_missing = true});
    if (choice == 8) Upsert(json);
    if (choice == 9) Upsert("", json, {.replace = true});
    if (choice == 10) Must(table_->Upsert(Must(Batch("", json)->SelectColumns({0, 2}))));
    const int64_t version = Must(table_->Flush());

    const Identities after = Read();
    if (choice == 2 || choice == 5 || choice == 6)
      std::erase_if(expected, [&](auto& row) { return chosen.contains(row.first); });
    if (choice == 7) std::erase_if(expected, [&](auto& row) { return !chosen.contains(row.first); });
    for (const int64_t key : choice >= 7 ? chosen : std::set<int64_t>()) {
      const bool is_new = !before.contains(key);
      expected[key] = {(is_new ? after : before).at(key).id, version};
      ASSERT_EQ(used.insert(expected[key].id).second, is_new);
    }
    ASSERT_TRUE(after == expected);
    EXPECT_EQ(LastTag(), "true");
    past[version] = before = after;
  }
  EXPECT_THAT(Must(table_->Check()).problems, testing::IsEmpty());
}

TEST_F(RowIdsTest, TheRowsOfAnOverwriteAreNew) {
  CreateTracked({{"id"}});
  Upsert("[[1, 0, 0]]");
  Must(Try(WriteKind::kOverwrite, "", "[[1, 0, 0]]"));
  EXPECT_TRUE((Read() == Identities{{1, {1, 3}}}));
  EXPECT_EQ(LastTag(), "true");
}

TEST_F(RowIdsTest, WithoutAKeyCopiesKeepTheirsToo) {
  CreateTracked({});
  Must(Try(WriteKind::kInsert, "", "[[1, 0, 0], [2, 0, 0]]"));
  Must(Try(WriteKind::kInsert, "", "[[3, 0, 0]]"));
  Must(table_->DeleteWhere("id = 1"));
  EXPECT_EQ(Must(table_->Compact()).rows_copied, 2);
  EXPECT_TRUE((Read() == Identities{{2, {1, 2}}, {3, {2, 3}}}));
}

TEST_F(RowIdsTest, WhereTrackingIsOnlySupportedAnUpdateSaysThatItKeptNone) {
  CreateTracked({{"id"}}, /*enabled=*/false);
  Upsert("[[1, 0, 0]]");
  EXPECT_EQ(LastTag(), "true");
  Upsert("[[1, 0, 1]]");
  EXPECT_EQ(LastTag(), "false");
}

TEST_F(RowIdsTest, NoColumnMayTakeTheNameOfAHiddenOne) {
  CreateTracked({{"id"}});
  EXPECT_THAT(Try(WriteKind::kUpsert, "id,_Row_Id", R"([[1, "x"]])", {.add_columns = true}),
              FailsWith(ErrorKind::kInvalidInput, "hidden column"));
}

}  // namespace
}  // namespace lechwe
