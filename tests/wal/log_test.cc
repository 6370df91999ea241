// The log on a real disk. A power cut is stood in for by a head that is behind.
#include "wal/log.h"

#include <sys/wait.h>
#include <unistd.h>

#include "storage/local_shared_word.h"
#include "support/support.h"
#include "support/watched_storage.h"

namespace lechwe {
namespace {

using test::FailsWith;
using test::Must;
using Payloads = std::vector<std::string>;

class LogTest : public testing::Test {
 protected:
  Result<std::unique_ptr<Log>> Open() const { return Log::Open(storage_, "log/", table_->id); }

  Result<LogPosition> Append(const std::string& payload) const {
    ARROW_ASSIGN_OR_RAISE(const Log::Turn turn, log_->AwaitTurn());
    ARROW_ASSIGN_OR_RAISE(const auto span, turn.Append({}, table_, payload));
    return span.first;
  }

  // Of the newest file, as a new handle sees them.
  Result<Payloads> Read() const {
    ARROW_ASSIGN_OR_RAISE(const auto log, Open());
    ARROW_ASSIGN_OR_RAISE(const auto file, log->OpenFile(log->published().file));
    Payloads payloads;
    uint32_t offset = file->start();
    ARROW_RETURN_NOT_OK(file->ReadFrames(offset, log->published().end, [&](std::string_view payload) {
      payloads.emplace_back(payload);
      return Status::OK();
    }));
    return payloads;
  }

  void LoseHead() {
    std::filesystem::remove(folder_ / "log/head");
    log_.reset();
  }

  void FailCalls(const std::string& failing, int count) {
    storage_->before = [failing, count](const std::string& call, const std::string& path) mutable {
      return call == failing && count-- > 0 ? Error(ErrorKind::kIo, "cannot write {}: disk full", path) : Status::OK();
    };
  }

  test::TempFolder folder_;
  const std::string first_file_ = folder_ / "log/0000000001.log";
  std::shared_ptr<test::WatchedStorage> storage_ =
      std::make_shared<test::WatchedStorage>(Must(OpenStorage(folder_.path())));
  std::shared_ptr<const TableDefinition> table_ =
      Must(DefineNewTable(arrow::Schema({arrow::field("id", arrow::int64())}), {{"id"}}));
  std::unique_ptr<Log> log_ = Must(Open());
};

TEST_F(LogTest, PayloadsOfAnySizeComeBackInOrder) {
  const Payloads payloads{"a", std::string(100'000, '\0'), "12345678", std::string(9 << 20, 'x'), "z"};
  for (const std::string& payload : payloads) Must(Append(payload));
  EXPECT_EQ(Must(Read()), payloads);
  LoseHead();
  EXPECT_EQ(Must(Read()), payloads);
}

TEST_F(LogTest, ATornTailIsDroppedAndWrittenOver) {
  Must(Append("whole"));
  const LogPosition torn = Must(Append(std::string(2000, 't')));
  LoseHead();
  test::FlipByte(first_file_, torn.end + 1000);
  EXPECT_EQ(Must(Read()), Payloads{"whole"});
  log_ = Must(Open());
  Must(Append("next"));
  LoseHead();
  EXPECT_EQ(Must(Read()), (Payloads{"whole", "next"}));
}

TEST_F(LogTest, DamageToAnyByteBeforeTheTailIsAnErrorThatNamesTheFile) {
  Must(Append("12345678"));
  const LogPosition last = Must(Append("12345678"));
  for (uint32_t offset = 0; offset < last.end; ++offset) {
    test::FlipByte(first_file_, offset);
    LoseHead();
    ASSERT_THAT(Read().status().message(), testing::HasSubstr(first_file_)) << offset;
    test::FlipByte(first_file_, offset);
  }
  EXPECT_EQ(Must(Read()).size(), 2);
}

TEST_F(LogTest, TheLastFrameIsNoTornTailOnceItHasBeenPublished) {
  const LogPosition last = Must(Append("acknowledged"));
  test::FlipByte(first_file_, last.end + 20);
  EXPECT_THAT(Read(), FailsWith(ErrorKind::kCorrupt, first_file_));
  std::filesystem::resize_file(first_file_, last.end);
  EXPECT_THAT(Read(), FailsWith(ErrorKind::kCorrupt, first_file_));
}

TEST_F(LogTest, AnotherTablesFileIsNotBelieved) {
  Must(Append("mine"));
  table_ = Must(DefineNewTable(*table_->schema, {{"id"}}));
  EXPECT_THAT(Read(), FailsWith(ErrorKind::kCorrupt, "another table"));
}

TEST_F(LogTest, AFailedWriteOrSyncLeavesNothingOfItsPayload) {
  Must(Append("before"));
  for (const char* call : {"Write", "Sync"}) {
    for (const size_t size : {10, 200'000}) {
      FailCalls(call, 1);
      EXPECT_THAT(Append(std::string(size, 'f')), FailsWith(ErrorKind::kIo, "disk full"));
    }
  }
  LoseHead();
  EXPECT_EQ(Must(Read()), Payloads{"before"});
}

TEST_F(LogTest, AFrameThatCannotBeErasedHasAnUnknownOutcomeAndTheNextHolderWritesItAgain) {
  Must(Append("before"));
  bool synced = false;
  storage_->before = [&](const std::string& call, const std::string&) {
    synced = synced || call == "Sync";
    return synced ? Error(ErrorKind::kIo, "the disk has gone") : Status::OK();
  };
  const LogPosition published = log_->published();
  EXPECT_THAT(Append("doubtful"), FailsWith(ErrorKind::kOutcomeUnknown, "may or may not"));
  EXPECT_THAT(Append("refused"), FailsWith(ErrorKind::kIo, "has gone"));
  EXPECT_EQ(log_->published(), published);

  storage_->before = nullptr;
  storage_->calls.clear();
  Must(log_->AwaitTurn());
  EXPECT_EQ(Payloads(storage_->calls.end() - 2, storage_->calls.end()), (Payloads{"Write", "Sync"}));
  Must(Append("after"));
  EXPECT_EQ(Must(Read()), (Payloads{"before", "doubtful", "after"}));
}

TEST_F(LogTest, AHolderThatDiesBeforeItsSyncLeavesItsFrameToTheNext) {
  Must(Append("before"));
  const LogPosition published = log_->published();
  const pid_t child = fork();
  if (child == 0) {
    storage_->before = [](const std::string& call, const std::string&) {
      if (call == "Sync") _exit(0);
      return Status::OK();
    };
    std::ignore = log_.release();
    log_ = Must(Open());
    std::ignore = Append("orphan");
    _exit(1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  ASSERT_EQ(status, 0);
  EXPECT_EQ(log_->published(), published);
  Must(Append("after"));
  EXPECT_EQ(Must(Read()), (Payloads{"before", "orphan", "after"}));
}

TEST_F(LogTest, ASealedFileTakesNoMoreAndItsSuccessorSaysWhereItEnds) {
  Must(Append("first"));
  const LogPosition end = log_->published();
  EXPECT_EQ(Must(Must(log_->AwaitTurn()).Seal({})), LogFileNumber{1});
  EXPECT_EQ(Must(Append("second")).file, LogFileNumber{2});
  EXPECT_EQ(Must(log_->OpenFile(LogFileNumber{2}))->previous_end(), end.end);
  Must(log_->RemoveThrough(LogFileNumber{1}));
  EXPECT_FALSE(std::filesystem::exists(first_file_));
  EXPECT_EQ(Must(Read()), Payloads{"second"});
}

TEST(LocalFileSystemTest, NetworkAndUnknownFileSystemsAreNotTrusted) {
  EXPECT_TRUE(IsLocalFileSystem(0xef53));
  // NFS, SMB2, FUSE, 9P, Ceph and Lustre.
  for (const uint32_t type : {0x6969U, 0xfe534d42U, 0x65735546U, 0x01021997U, 0x00c36400U, 0x0bd00bd0U}) {
    EXPECT_FALSE(IsLocalFileSystem(type)) << type;
  }
}

}  // namespace
}  // namespace lechwe
