#include <arrow/array/array_binary.h>
#include <arrow/io/memory.h>
#include <arrow/table.h>
#include <parquet/arrow/writer.h>

#include <random>

#include "avro/schema.h"
#include "format/hudi/log_block.h"
#include "format/hudi/log_file.h"
#include "support/support.h"

namespace lechwe::hudi {
namespace {

using namespace std::string_literals;
using arrow::field;
using test::FailsWith;
using test::Must;
using testing::ElementsAre;
using testing::FieldsAre;
using Kind = LogBlock::Kind;

constexpr std::string_view kFirst = "20250126040826878";
constexpr std::string_view kSecond = "20250126040936578";

template <typename T>
std::string Number(size_t value) {
  Bytes bytes;
  AppendBigEndian(bytes, static_cast<T>(value));
  return std::string(BytesOf(bytes));
}

std::string Sized(std::string_view bytes) { return Number<uint32_t>(bytes.size()) + std::string(bytes); }

// As Hudi writes one.
std::string Block(Kind kind, const std::vector<std::pair<int, std::string>>& header, std::string_view content) {
  std::string body = Number<uint32_t>(1) + Number<uint32_t>(static_cast<size_t>(kind));
  body += Number<uint32_t>(header.size() + 1);
  for (const auto& [key, text] : header) body += Number<uint32_t>(key) + Sized(text);
  body += Number<uint32_t>(0) + Sized(kFirst) + Number<uint64_t>(content.size()) + std::string(content);
  body += Number<uint32_t>(0);
  return "#HUDI#" + Number<uint64_t>(body.size() + 8) + body + Number<uint64_t>(body.size() + 14);
}

LogBlock Only(std::string_view file) {
  const LogBlocks found = FindBlocks(file);
  EXPECT_EQ(found.blocks.size(), 1);
  EXPECT_TRUE(found.damage.empty());
  return found.blocks.at(0);
}

Result<std::vector<DeletedKey>> DeletesOf(std::string_view datum, int version = 3) {
  return ReadDeletes(Only(Block(Kind::kDelete, {}, Number<uint32_t>(version) + Sized(datum))));
}

DeletedKey DeleteWith(const std::string& order) { return Must(DeletesOf("\2\2\2k\0"s + order + '\0')).at(0); }

Status ReadAll(const LogBlocks& found) {
  for (const LogBlock& block : found.blocks) {
    if (block.kind == Kind::kCommand) continue;
    ARROW_RETURN_NOT_OK(block.kind == Kind::kDelete ? ReadDeletes(block).status() : ReadRows(block).status());
  }
  return Status::OK();
}

class HudiLog : public testing::Test {
 protected:
  std::string RowsBlock() const {
    Bytes file;
    Must(AppendRowsBlock(kFirst, schema_, *rows_, file));
    return std::string(BytesOf(file));
  }

  std::string DeleteBlock() const {
    Bytes file;
    const auto keys = test::ArrayOf(arrow::utf8(), R"(["skipped", "a", "bc"])")->Slice(1);
    AppendDeleteBlock(kSecond, schema_, static_cast<const arrow::StringArray&>(*keys), "p=1", file);
    return std::string(BytesOf(file));
  }

  static std::string Parquet(const std::shared_ptr<arrow::RecordBatch>& rows) {
    const auto sink = Must(arrow::io::BufferOutputStream::Create());
    Must(
        parquet::arrow::WriteTable(*Must(arrow::Table::FromRecordBatches({rows})), arrow::default_memory_pool(), sink));
    return Must(sink->Finish())->ToString();
  }

  void ExpectRows(const LogBlock& block) const {
    const auto found = Must(Must(ReadRows(block))->CombineChunksToBatch());
    EXPECT_TRUE(found->Equals(*rows_)) << found->ToString();
  }

  const arrow::FieldVector fields_ = {field("id", arrow::int32(), false), field("name", arrow::utf8()),
                                      field("at", arrow::timestamp(arrow::TimeUnit::MICRO, "UTC"))};
  const std::string schema_ = Must(avro::WriteSchema(fields_, "t_record", "hoodie.t"));
  const std::shared_ptr<arrow::RecordBatch> rows_ = test::BatchOf(fields_, R"([[1, "x", 1000], [2, null, null]])");
  const std::string content_ = "\0\0\0\3\0\0\0\2\0\0\0\7\2\2\2x\2\xd0\x0f\0\0\0\3\4\0\0"s;
};

TEST_F(HudiLog, ReadsBackItsOwnBlocks) {
  Bytes file;
  Append(file, DeleteBlock());
  Must(AppendRowsBlock(kFirst, schema_, *rows_, file));
  AppendRollbackBlock(kSecond, kFirst, file);
  const auto [blocks, damage] = FindBlocks(BytesOf(file));
  ASSERT_EQ(blocks.size(), 3);
  EXPECT_TRUE(damage.empty());
  EXPECT_TRUE(blocks[0].own && blocks[1].own);
  EXPECT_EQ(blocks[0].schema, schema_);
  EXPECT_EQ(blocks[0].content, "\0\0\0\3\0\0\0\x17\4\2\2a\2\6p=1\4\0\2\4bc\2\6p=1\4\0\0"s);
  EXPECT_THAT(Must(ReadDeletes(blocks[0])), ElementsAre(FieldsAre("a", Value(), 0), FieldsAre("bc", Value(), 0)));
  EXPECT_EQ(blocks[1].instant, kFirst);
  EXPECT_EQ(blocks[1].content, content_);
  EXPECT_EQ(blocks[1].bytes, RowsBlock());
  ExpectRows(blocks[1]);
  EXPECT_EQ(blocks[2].kind, Kind::kCommand);
  EXPECT_EQ(blocks[2].target, kFirst);
}

TEST_F(HudiLog, WritesARollbackAsHudiDoes) {
  Bytes file;
  AppendRollbackBlock(kSecond, kFirst, file);
  EXPECT_EQ(BytesOf(file),
            "#HUDI#\0\0\0\0\0\0\0[\0\0\0\1\0\0\0\0\0\0\0\3\0\0\0\0\0\0\0\02120250126040936578"
            "\0\0\0\3\0\0\0\0010\0\0\0\1\0\0\0\02120250126040826878"s +
                std::string(19, '\0') + "a");
}

// Hudi 1.x fails on any entry there.
TEST_F(HudiLog, LeavesTheFooterEmpty) {
  const std::string file = RowsBlock();
  EXPECT_TRUE(file.ends_with(content_ + Number<uint32_t>(0) + Number<uint64_t>(file.size() - 8)));
}

TEST_F(HudiLog, LeavesTheFileAsItWasIfRowsAreRefused) {
  Bytes file(3, 'x');
  const auto rows = test::BatchOf({fields_[0]->WithNullable(true), fields_[1], fields_[2]}, "[[null, null, null]]");
  EXPECT_THAT(AppendRowsBlock(kFirst, schema_, *rows, file), FailsWith(ErrorKind::kInvalidInput, "column 'id'"));
  EXPECT_EQ(BytesOf(file), "xxx");
}

TEST_F(HudiLog, ReadsTheHeadersOfHudi) {
  const std::string plain = Block(Kind::kAvro, {{2, schema_}, {6, "0,1"}, {7, "false"}}, content_);
  EXPECT_FALSE(Only(plain).own || Only(plain).partial || Only(plain).compacted);
  ExpectRows(Only(plain));
  const std::string marked = Block(Kind::kAvro, {{2, schema_}, {4, "1,2"}, {7, "true"}}, content_);
  EXPECT_TRUE(Only(marked).partial && Only(marked).compacted);
}

TEST_F(HudiLog, ConformsParquetToTheSchemaOfItsBlock) {
  const auto other = test::BatchOf(
      {field("at", arrow::timestamp(arrow::TimeUnit::MILLI, "UTC")), fields_[1], field("id", arrow::int8())},
      R"([[1, "x", 1], [null, null, 2]])");
  ExpectRows(Only(Block(Kind::kParquet, {{2, schema_}}, Parquet(other))));
  EXPECT_THAT(ReadRows(Only(Block(Kind::kParquet, {{2, schema_}}, Parquet(Must(other->RemoveColumn(1)))))),
              FailsWith(ErrorKind::kCorrupt, "lacks the column 'name'"));
}

TEST_F(HudiLog, ReadsEveryKindOfOrderValue) {
  for (const auto& [bytes, order] : std::vector<std::pair<std::string, Value>>{{"\0"s, {}},
                                                                               {"\2\1", true},
                                                                               {"\4\0"s, {}},
                                                                               {"\4\1", int64_t{-1}},
                                                                               {"\6\0"s, int64_t{0}},
                                                                               {"\x08\0\0\xc0\x3f"s, 1.5},
                                                                               {"\x0a\0\0\0\0\0\0\xf8\x3f"s, 1.5},
                                                                               {"\x0c\2\xff", "\xff"s},
                                                                               {"\x0e\2z", "z"s},
                                                                               {"\x10\4", int64_t{2}},
                                                                               {"\x14\6", int64_t{3}},
                                                                               {"\x16\x08", int64_t{4}}}) {
    EXPECT_THAT(DeleteWith(bytes), FieldsAre("k", order, 0));
  }
  EXPECT_THAT(DeleteWith("\x12\2\xfe"), FieldsAre("k", Value(arrow::Decimal128(-2)), 15));
  const auto several = std::get<std::shared_ptr<arrow::Array>>(DeleteWith("\x18\2\4\4\0\x0e\2z\0"s).order);
  const auto type = arrow::struct_({field("0", arrow::int64()), field("1", arrow::binary())});
  EXPECT_EQ(several->Diff(*test::ArrayOf(type, R"([[0, "z"]])")), "");
}

TEST_F(HudiLog, RefusesByName) {
  EXPECT_THAT(ReadRows(Only(Block(Kind::kHFile, {}, "x"))), FailsWith(ErrorKind::kUnsupported, "HFile"));
  EXPECT_THAT(DeletesOf("x", 2), FailsWith(ErrorKind::kUnsupported, "serialized Java objects (version 2"));
  EXPECT_THAT(DeletesOf("\2\0\0\0\0"s), FailsWith(ErrorKind::kCorrupt, "a delete has no key"));
  EXPECT_THAT(ReadRows(Only(Block(Kind::kAvro, {{2, "{"}}, content_))), FailsWith(ErrorKind::kCorrupt, kFirst));
  EXPECT_THAT(ReadRows(Only(Block(Kind::kAvro, {{2, schema_}}, "\0\0\0\3\x7f\xff\xff\xff"s))),
              FailsWith(ErrorKind::kCorrupt, "too short"));
}

TEST_F(HudiLog, GoesOnAfterATornBlock) {
  const std::string rows = RowsBlock();
  const std::string deletes = DeleteBlock();
  const size_t named = rows.find(kFirst) + kFirst.size();
  for (size_t size = 1; size < rows.size(); ++size) {
    for (const std::string& after : {""s, deletes}) {
      const std::string file = deletes + rows.substr(0, size) + after;
      const LogBlocks found = FindBlocks(file);
      EXPECT_EQ(found.blocks.size(), after.empty() ? 1 : 2);
      EXPECT_THAT(found.damage,
                  ElementsAre(FieldsAre(deletes.size(), deletes.size() + size, size < named ? "" : kFirst)));
    }
  }
}

TEST_F(HudiLog, NoticesEveryChangedBitOfItsOwnBlocks) {
  for (const std::string& block : {RowsBlock(), DeleteBlock()}) {
    const size_t mark = block.find("lechwe-crc32:");
    for (size_t bit = 0; bit < block.size() * 8; ++bit) {
      // Without its key or mark, the checksum is lost but nothing else is.
      if (bit / 8 >= mark - 8 && bit / 8 < mark + 13) continue;
      std::string changed = block;
      changed[bit / 8] ^= static_cast<char>(1 << bit % 8);
      const LogBlocks found = FindBlocks(changed);
      EXPECT_TRUE(!found.damage.empty() || Is(ReadAll(found), ErrorKind::kCorrupt)) << bit;
    }
  }
}

TEST_F(HudiLog, SurvivesDamageToBlocksWithNoChecksum) {
  std::mt19937_64 random(1);
  for (const std::string& block :
       {Block(Kind::kAvro, {{2, schema_}}, content_), Block(Kind::kParquet, {{2, schema_}}, Parquet(rows_)),
        Block(Kind::kDelete, {}, Number<uint32_t>(3) + Sized("\4\2\2k\0\x12\2\1\2\2l\0\x18\2\2\x0e\2z\0\0"s))}) {
    Must(ReadAll(FindBlocks(block)));
    for (int trial = 0; trial < 2000; ++trial) {
      std::string changed = block;
      changed[random() % changed.size()] = static_cast<char>(random());
      const Status status = ReadAll(FindBlocks(changed));
      EXPECT_TRUE(status.ok() || Is(status, ErrorKind::kCorrupt) || Is(status, ErrorKind::kUnsupported)) << status;
    }
  }
}

}  // namespace
}  // namespace lechwe::hudi
