#include "avro/container.h"

#include <libdeflate.h>

#include <nlohmann/json.hpp>

#include "avro/binary.h"
#include "support/support.h"

namespace lechwe::avro {
namespace {

using nlohmann::json;
using test::FailsWith;
using test::Must;
using namespace std::string_literals;

constexpr std::string_view kEveryKind = R"({"type": "record", "name": "r", "fields": [
  {"name": "absent", "type": ["null", "int"]}, {"name": "flag", "type": "boolean"},
  {"name": "small", "type": ["int", "long"]}, {"name": "large", "type": ["int", "long"]},
  {"name": "single", "type": "float"}, {"name": "double", "type": "double"},
  {"name": "text", "type": "string"}, {"name": "bytes", "type": "bytes"},
  {"name": "pair", "type": {"type": "fixed", "name": "pair", "size": 2}},
  {"name": "suit", "type": {"type": "enum", "name": "suit", "symbols": ["clubs", "hearts"]}},
  {"name": "lists", "type": {"type": "map", "values": {"type": "array", "items": ["null", "string"]}}}]})";

json EveryKind() {
  return json::parse(R"({"flag": true, "small": -1, "large": -9223372036854775808, "single": 1.5, "double": 0.1,
    "text": "ž \" \\ \n", "bytes": "\u0000\u00ff", "pair": "\u0080a", "suit": "hearts",
    "lists": {"": [], "a,": [null, "x,"]}})");
}

// Each block is a count and its bytes.
std::string FileOf(std::string_view schema, std::string_view codec,
                   const std::vector<std::pair<int64_t, std::string>>& blocks) {
  const std::string marker(16, 'm');
  Bytes file;
  Append(file, "Obj\1\4");
  for (const std::string_view text : std::vector<std::string_view>{"avro.schema", schema, "avro.codec", codec}) {
    AppendBytes(file, text);
  }
  Append(file, '\0' + marker);
  for (const auto& [count, bytes] : blocks) {
    AppendLong(file, count);
    AppendBytes(file, bytes);
    Append(file, marker);
  }
  return std::string(BytesOf(file));
}

std::string Deflated(const std::string& bytes) {
  libdeflate_compressor* compressor = libdeflate_alloc_compressor(6);
  std::string out(bytes.size() + 64, '\0');
  out.resize(libdeflate_deflate_compress(compressor, bytes.data(), bytes.size(), out.data(), out.size()));
  libdeflate_free_compressor(compressor);
  return out;
}

TEST(Container, KeepsEveryKind) {
  EXPECT_EQ(json::parse(Must(ReadContainer(Must(WriteContainer(kEveryKind, EveryKind()))))),
            json::array({EveryKind()}));
}

TEST(Container, EncodesAsTheSpecificationDoes) {
  Bytes datum;
  Must(AppendDatum(*Must(ParseSchema(R"({"type": "array", "items": ["null", "long", "string"]})")),
                   json::parse(R"([27, null, "foo"])"), datum));
  EXPECT_EQ(BytesOf(datum), "\6\2\x36\0\4\6foo\0"s);
}

TEST(Container, NamesTheFieldThatDoesNotFit) {
  const json wrong = json::parse(R"({"flag": null, "small": 0.5, "bytes": "ž", "pair": "abc", "suit": "cups"})");
  for (const auto& [field, bad] : wrong.items()) {
    json value = EveryKind();
    value[field] = bad;
    EXPECT_THAT(WriteContainer(kEveryKind, value), FailsWith(ErrorKind::kInvalidInput, field));
  }
}

TEST(Container, ReadsSeveralBlocksAndDeflate) {
  EXPECT_EQ(Must(ReadContainer(FileOf(R"("int")", "null", {}))), "[]");
  EXPECT_EQ(Must(ReadContainer(FileOf(R"("int")", "null", {{2, "\2\4"}, {1, "\1"}}))), "[1,2,-1]");
  const std::string file = FileOf(R"("int")", "deflate", {{9000, Deflated(std::string(9000, '\2'))}});
  EXPECT_EQ(json::parse(Must(ReadContainer(file))), json(std::vector<int>(9000, 1)));
  EXPECT_THAT(ReadContainer(FileOf(R"("int")", "deflate", {{1, "\7"}})), FailsWith(ErrorKind::kCorrupt, "inflate"));
  EXPECT_THAT(ReadContainer(FileOf(R"("int")", "xz", {})), FailsWith(ErrorKind::kCorrupt, "xz"));
}

TEST(Container, RefusesFarMoreOutputThanInput) {
  EXPECT_THAT(ReadContainer(FileOf(R"("null")", "null", {{int64_t{1} << 60, ""}})), FailsWith(ErrorKind::kCorrupt, ""));
  const std::string wordy =
      R"({"type": "record", "name": "r", "fields": [{"type": "int", "name": ")" + std::string(9000, 'n') + R"("}]})";
  EXPECT_THAT(ReadContainer(FileOf(wordy, "null", {{9000, std::string(9000, '\2')}})),
              FailsWith(ErrorKind::kCorrupt, "does not fit"));
}

TEST(Container, DamageIsAnErrorOrAnotherValue) {
  const std::string file = Must(WriteContainer(kEveryKind, EveryKind()));
  for (size_t at = 0; at < file.size(); ++at) {
    const auto cut = ReadContainer(file.substr(0, at));
    EXPECT_TRUE(cut.ok() ? *cut == "[]" : Is(cut.status(), ErrorKind::kCorrupt)) << at;
    std::string changed = file;
    changed[at] = static_cast<char>(changed[at] ^ 0x91);
    const auto read = ReadContainer(changed);
    EXPECT_TRUE(read.ok() || Is(read.status(), ErrorKind::kCorrupt)) << at;
  }
}

}  // namespace
}  // namespace lechwe::avro
