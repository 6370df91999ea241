// Long calls under a StopScope: each can be stopped at every place where it asks, and leaves the table sound.
#include "base/stop.h"

#include <filesystem>

#include "table/fixture.h"

namespace lechwe {
namespace {

class StopTest : public TableTest {
 protected:
  void SetUp() override {
    CreateEvents();
    Upsert("id,ts", "[[1, 1], [2, 1], [3, 1]]");
    Upsert("id,ts", "[[2, 2], [4, 1]]");
  }

  // Stops the call the first time it asks, then the second, and so on until it gets to its end.
  void StopEverywhere(const std::function<Status()>& call) {
    const Lines rows = Scan();
    for (int allowed = 0;; ++allowed) {
      int asked = 0;
      Status status;
      {
        const StopScope scope([&] { return asked++ < allowed; });
        status = call();
      }
      if (asked <= allowed) {
        EXPECT_TRUE(status.ok()) << status;
        EXPECT_GT(allowed, 0) << "it never asked";
        return;
      }
      ASSERT_THAT(status, FailsWith(ErrorKind::kCancelled, "interrupted"));
      ASSERT_EQ(Scan(), rows);
      ASSERT_THAT(Must(table_->Check()).problems, testing::IsEmpty());
    }
  }
};

TEST_F(StopTest, AScanThatFindsNoRow) {
  StopEverywhere([&] { return Must(table_->Scan({.where = "id % 9 = 8"}))->ToTable().status(); });
}

TEST_F(StopTest, GetMany) {
  StopEverywhere([&] { return table_->GetMany(Batch("id", "[[1], [4]]")).status(); });
}

TEST_F(StopTest, TheChangeFeed) {
  StopEverywhere([&] { return Must(table_->Changes({}))->ToTable().status(); });
}

TEST_F(StopTest, ACheckThatRepairs) {
  StopEverywhere([&] { return table_->Check({.repair = true}).status(); });
}

TEST_F(StopTest, ABackupIsThenNoTable) {
  StopEverywhere([&] {
    const test::TempFolder target;
    const Status status = table_->Backup(target.path()).status();
    EXPECT_EQ(Table::Open(target.path()).ok(), status.ok());
    return status;
  });
}

TEST_F(StopTest, AVacuumIsFinishedByTheNext) {
  Must(table_->Compact());
  StopEverywhere([&] { return table_->Vacuum({.retain = std::chrono::seconds(0), .force = true}).status(); });
  EXPECT_EQ(Files(".parquet").size() - Files(".checkpoint.parquet").size(), 1);
}

TEST_F(StopTest, AnEraseHasThenErasedNothing) {
  StopEverywhere([&] { return table_->Erase(Batch("id", "[[2]]")).status(); });
  EXPECT_EQ(Get({2}), "absent");
}

TEST_F(StopTest, AnAdoptionIsFinishedByTheNext) {
  const test::TempFolder plain;
  std::filesystem::copy(*Files(".parquet").begin(), plain.path());
  StopEverywhere([&] { return Table::Adopt(plain.path(), {.key = {"id"}}).status(); });
  EXPECT_NE(Must(Must(Table::Open(plain.path()))->Get(std::vector<Value>{2})), nullptr);
}

}  // namespace
}  // namespace lechwe
