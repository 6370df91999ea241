#include "format/hudi/record.h"

#include <arrow/buffer.h>
#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "base/bytes.h"
#include "schema/exact.h"

namespace lechwe::hudi {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(State, schema, properties, births, defaults, generated, names_lone_key,
                                   unique_through, flat_through, counted_from, counted, marks, tombstones, flushed,
                                   tags, savepoints, horizon, erased, vacuumed_millis)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Record, table_id, version, millis, foreign, through, action, operation, parameters,
                                   metrics, changes_rows, redefines, state, files, replaced, digest, withdraw)

namespace {

using Json = nlohmann::json;

constexpr std::string_view kMagic = "LECHWHRC";
constexpr uint32_t kFormat = 1;
constexpr size_t kHeadBytes = 16;
constexpr size_t kDigits = 20;

Result<RecordPtr> Decode(std::string_view bytes, Version version) {
  if (bytes.size() < kHeadBytes || !bytes.starts_with(kMagic)) return Corrupt("it is not a record of a commit");
  if (const auto format = Load<uint32_t>(&bytes[8]); format != kFormat) {
    return Error(ErrorKind::kUnsupported, "it has format {}, which needs a later release of Lechwe", format);
  }
  const std::string_view body = bytes.substr(kHeadBytes);
  if (Load<uint32_t>(&bytes[12]) != Crc32(body)) return Corrupt("it does not match its checksum");
  auto record = std::make_shared<Record>();
  try {
    const Json json = Json::from_cbor(body);
    json.get_to(*record);
    for (const Json& file : json.at("publish")) {
      record->publish.emplace_back(file.at(0).get<std::string>(), BytesOf(file.at(1).get_binary()));
    }
  } catch (const Json::exception& error) {
    return Corrupt("{}", error.what());
  }
  if (record->version != version) return Corrupt("it is that of version {}", Number(record->version));
  return record;
}

}  // namespace

std::string RecordPath(Version version) { return fmt::format("{}{:0{}}", kRecordFolder, Number(version), kDigits); }

std::optional<Version> VersionOfRecord(std::string_view name) {
  if (name.size() != kDigits || name.find_first_not_of("0123456789") != std::string_view::npos) return std::nullopt;
  const std::optional<int64_t> number = ToInteger(name);
  return number ? std::optional(Version{*number}) : std::nullopt;
}

std::string EncodeRecord(const Record& record) {
  Json json = record;
  Json& publish = json["publish"] = Json::array();
  for (const auto& [path, contents] : record.publish) {
    publish.push_back(Json::array({path, Json::binary({contents.begin(), contents.end()})}));
  }
  std::string bytes = std::string(kMagic) + std::string(kHeadBytes - kMagic.size(), '\0');
  Json::to_cbor(json, bytes);
  Store(&bytes[8], kFormat);
  Store(&bytes[12], Crc32(std::string_view(bytes).substr(kHeadBytes)));
  return bytes;
}

Result<RecordPtr> ReadRecord(Storage& storage, Version version) {
  const std::string path = RecordPath(version);
  ARROW_ASSIGN_OR_RAISE(const auto bytes, storage.Read(path));
  Result<RecordPtr> record = Decode(std::string_view(*bytes), version);
  return record.ok() ? record : At(storage.location() + "/" + path, record.status());
}

}  // namespace lechwe::hudi
