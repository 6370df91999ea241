#include "format/hudi/archive_tree.h"

#include <arrow/array/builder_binary.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/io/memory.h>
#include <arrow/table.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/writer.h>
#include <simdjson.h>

#include <algorithm>
#include <charconv>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "segment/libparquet.h"

namespace lechwe::hudi {
namespace {

constexpr std::string_view kManifestPrefix = "manifest_";
constexpr std::string_view kExtension = ".parquet";
constexpr size_t kKeptManifests = 3;  // For readers that are under way.
constexpr size_t kFilesPerMerge = 10;
constexpr int64_t kMaxMergeBytes = 4 << 20;  // A merge holds its files in memory, and a commit waits for it.
constexpr int kTopLayer = 9;

struct TreeFile {
  std::string first;
  std::string last;
  int layer = 0;
  int64_t bytes = 0;

  std::string name() const { return fmt::format("{}_{}_{}{}", first, last, layer, kExtension); }
};

std::optional<TreeFile> ParseFileName(std::string_view name) {
  if (!name.ends_with(kExtension)) return std::nullopt;
  name.remove_suffix(kExtension.size());
  const size_t split = name.find('_');
  if (name.find_first_not_of("0123456789_") != std::string_view::npos || std::ranges::count(name, '_') != 2 ||
      name.rfind('_') != name.size() - 2) {
    return std::nullopt;
  }
  return TreeFile{std::string(name.substr(0, split)), std::string(name.substr(split + 1, name.size() - split - 3)),
                  name.back() - '0'};
}

std::shared_ptr<arrow::Schema> RowSchema() {
  return arrow::schema({arrow::field("instantTime", arrow::utf8()), arrow::field("completionTime", arrow::utf8()),
                        arrow::field("action", arrow::utf8()), arrow::field("metadata", arrow::binary()),
                        arrow::field("plan", arrow::binary()), arrow::field("version", arrow::int32(), false)});
}

Result<std::shared_ptr<arrow::Table>> RowsOf(std::span<const ArchivedInstant> instants) {
  const auto schema = RowSchema();
  arrow::ArrayVector columns;
  for (const auto member : {&ArchivedInstant::time, &ArchivedInstant::completion, &ArchivedInstant::action,
                            &ArchivedInstant::completed, &ArchivedInstant::requested}) {
    arrow::BinaryBuilder builder;
    for (const ArchivedInstant& instant : instants) {
      ARROW_RETURN_NOT_OK((instant.*member).empty() ? builder.AppendNull() : builder.Append(instant.*member));
    }
    ARROW_ASSIGN_OR_RAISE(const auto bytes, builder.Finish());
    ARROW_ASSIGN_OR_RAISE(auto column, bytes->View(schema->field(static_cast<int>(columns.size()))->type()));
    columns.push_back(std::move(column));
  }
  arrow::Int32Builder versions;
  ARROW_RETURN_NOT_OK(versions.AppendValues(std::vector<int32_t>(instants.size(), 1)));
  ARROW_RETURN_NOT_OK(versions.Finish(&columns.emplace_back()));
  return arrow::Table::Make(schema, columns);
}

Result<std::shared_ptr<arrow::Buffer>> Encode(const arrow::Table& rows) {
  return CallingLibparquet([&]() -> Result<std::shared_ptr<arrow::Buffer>> {
    parquet::WriterProperties::Builder properties;
    properties.compression(arrow::Compression::SNAPPY)->disable_dictionary()->disable_statistics();
    ARROW_ASSIGN_OR_RAISE(const auto sink, arrow::io::BufferOutputStream::Create());
    ARROW_RETURN_NOT_OK(
        parquet::arrow::WriteTable(rows, arrow::default_memory_pool(), sink, rows.num_rows(), properties.build()));
    return sink->Finish();
  });
}

Result<std::shared_ptr<arrow::Table>> Decode(const std::shared_ptr<arrow::Buffer>& file) {
  return CallingLibparquet([&]() -> Result<std::shared_ptr<arrow::Table>> {
    parquet::arrow::FileReaderBuilder builder;
    ARROW_RETURN_NOT_OK(builder.Open(std::make_shared<arrow::io::BufferReader>(file)));
    parquet::ArrowReaderProperties properties;
    properties.set_pre_buffer(false);  // It would start Arrow's own threads.
    ARROW_ASSIGN_OR_RAISE(const auto reader, builder.properties(properties)->Build());
    std::shared_ptr<arrow::Table> rows;
    ARROW_RETURN_NOT_OK(reader->ReadTable(&rows));
    ARROW_RETURN_NOT_OK(rows->Validate());
    return rows;
  });
}

class Tree {
 public:
  Tree(Storage& storage, const std::string& folder) : storage_(storage), folder_(folder) {}

  Status Add(std::span<const ArchivedInstant> instants) {
    ARROW_RETURN_NOT_OK(Load());
    ARROW_ASSIGN_OR_RAISE(const auto rows, RowsOf(instants));
    const auto [first, last] = std::ranges::minmax_element(instants, {}, &ArchivedInstant::time);
    ARROW_RETURN_NOT_OK(Put({first->time, last->time}, *rows));
    for (int layer = 0; layer < kTopLayer; ++layer) ARROW_RETURN_NOT_OK(Merge(layer));
    ARROW_RETURN_NOT_OK(Publish());
    return RemoveUnlisted();
  }

 private:
  std::string ManifestPath(int64_t number) const { return fmt::format("{}{}{}", folder_, kManifestPrefix, number); }

  // A manifest appears only after its files, so the newest holds even if a crash has left _version_ behind it.
  Status Load() {
    ARROW_ASSIGN_OR_RAISE(names_, storage_.List(folder_, ""));
    for (const std::string& name : names_) {
      if (!name.starts_with(kManifestPrefix)) continue;
      int32_t number = 0;
      const char* end = name.data() + name.size();
      const auto parsed = std::from_chars(name.data() + kManifestPrefix.size(), end, number);
      if (parsed.ec == std::errc() && parsed.ptr == end) manifests_.push_back(number);
    }
    std::ranges::sort(manifests_);
    return manifests_.empty() ? Status::OK() : ReadManifest(manifests_.back()).Value(&files_);
  }

  Result<std::vector<TreeFile>> ReadManifest(int64_t number) const {
    ARROW_ASSIGN_OR_RAISE(const auto text, storage_.Read(ManifestPath(number)));
    const auto damaged = [&] {
      return Corrupt("{}/{} is not a manifest of archived instants", storage_.location(), ManifestPath(number));
    };
    simdjson::dom::parser parser;
    simdjson::dom::array entries;
    if (parser.parse(text->data(), text->size())["files"].get(entries) != simdjson::SUCCESS) return damaged();
    std::vector<TreeFile> files;
    for (const simdjson::dom::element entry : entries) {
      std::string_view name;
      auto file = entry["fileName"].get(name) == simdjson::SUCCESS ? ParseFileName(name) : std::nullopt;
      if (!file || entry["fileLen"].get(file->bytes) != simdjson::SUCCESS) return damaged();
      files.push_back(std::move(*file));
    }
    return files;
  }

  // Adds a file to the list. A name says only which instants are its first and last, so an earlier attempt may have
  // taken it: a listed file with other rows then stays, and this one goes a layer up.
  Status Put(TreeFile file, const arrow::Table& rows) {
    ARROW_ASSIGN_OR_RAISE(const auto bytes, Encode(rows));
    file.bytes = bytes->size();
    for (; file.layer <= kTopLayer; ++file.layer) {
      const std::string name = file.name();
      if (std::ranges::count(files_, name, &TreeFile::name) > 0) {
        ARROW_ASSIGN_OR_RAISE(const auto listed, storage_.Read(folder_ + name));
        if (listed->Equals(*bytes)) return Status::OK();
        continue;
      }
      if (std::ranges::binary_search(names_, name)) ARROW_RETURN_NOT_OK(storage_.Remove(folder_ + name));
      ARROW_RETURN_NOT_OK(PutNew(folder_ + name, std::string_view(*bytes)));
      files_.push_back(std::move(file));
      return Status::OK();
    }
    return Corrupt("{}/{} has no free name for the instants {} to {}", storage_.location(), folder_, file.first,
                   file.last);
  }

  Status PutNew(const std::string& path, std::string_view bytes) {
    ARROW_ASSIGN_OR_RAISE(const bool put, storage_.PutIfAbsent(path, bytes));
    if (put) return Status::OK();
    return Error(ErrorKind::kConflict, "another writer is archiving: it made {}/{}", storage_.location(), path);
  }

  // Makes one file of the small ones in a layer, once there are enough of them.
  Status Merge(int layer) {
    const auto small = [&](const TreeFile& file) {
      return file.layer == layer && std::cmp_less(file.bytes, kMaxMergeBytes / kFilesPerMerge);
    };
    std::vector<TreeFile> inputs;
    for (const TreeFile& file : files_) {
      if (small(file) && inputs.size() < kFilesPerMerge) inputs.push_back(file);
    }
    if (inputs.size() < kFilesPerMerge) return Status::OK();

    TreeFile merged = {inputs.front().first, inputs.front().last, layer + 1};
    std::vector<std::shared_ptr<arrow::Table>> tables;
    for (const TreeFile& file : inputs) {
      const std::string path = folder_ + file.name();
      ARROW_ASSIGN_OR_RAISE(const auto bytes, storage_.Read(path));
      const auto rows = Decode(bytes);
      if (!rows.ok()) return Corrupt("{}/{}: {}", storage_.location(), path, rows.status().message());
      if (!(*rows)->schema()->Equals(*RowSchema())) return Status::OK();  // Of a later Hudi, which can merge it.
      tables.push_back(*rows);
      merged.first = std::min(merged.first, file.first);
      merged.last = std::max(merged.last, file.last);
    }
    ARROW_ASSIGN_OR_RAISE(const auto rows, arrow::ConcatenateTables(tables));
    ARROW_RETURN_NOT_OK(Put(std::move(merged), *rows));
    std::erase_if(files_,
                  [&](const TreeFile& file) { return std::ranges::count(inputs, file.name(), &TreeFile::name) > 0; });
    return Status::OK();
  }

  Status Publish() {
    std::vector<std::string> entries;
    entries.reserve(files_.size());
    for (const TreeFile& file : files_) {
      entries.push_back(fmt::format(R"({{"fileName":"{}","fileLen":{}}})", file.name(), file.bytes));
    }
    manifests_.push_back(manifests_.empty() ? 1 : manifests_.back() + 1);
    ARROW_RETURN_NOT_OK(
        PutNew(ManifestPath(manifests_.back()), fmt::format(R"({{"files":[{}]}})", fmt::join(entries, ","))));
    const std::string version = folder_ + "_version_";
    ARROW_RETURN_NOT_OK(storage_.Remove(folder_ + "._version_.crc"));  // Hadoop's checksum of the old one.
    ARROW_RETURN_NOT_OK(storage_.Remove(version));
    return PutNew(version, std::to_string(manifests_.back()));
  }

  Status RemoveUnlisted() {
    std::set<std::string> listed;
    for (size_t place = 0; place < manifests_.size(); ++place) {
      if (place + kKeptManifests < manifests_.size()) {
        ARROW_RETURN_NOT_OK(storage_.Remove(ManifestPath(manifests_[place])));
        continue;
      }
      ARROW_ASSIGN_OR_RAISE(const std::vector<TreeFile> files, ReadManifest(manifests_[place]));
      for (const TreeFile& file : files) listed.insert(file.name());
    }
    for (const std::string& name : names_) {
      if (ParseFileName(name) && !listed.contains(name)) ARROW_RETURN_NOT_OK(storage_.Remove(folder_ + name));
    }
    return Status::OK();
  }

  Storage& storage_;
  const std::string& folder_;
  std::vector<std::string> names_;  // What the folder held at the start, in order.
  std::vector<int64_t> manifests_;  // Ascending.
  std::vector<TreeFile> files_;
};

}  // namespace

Status ArchiveInTree(Storage& storage, const std::string& folder, std::span<const ArchivedInstant> instants) {
  return Tree(storage, folder).Add(instants);
}

}  // namespace lechwe::hudi
