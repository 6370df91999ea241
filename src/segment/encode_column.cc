// Writes the pages of a flat column, with a codec chosen from the data.
#include <arrow/array/array_base.h>
#include <arrow/array/array_binary.h>
#include <arrow/array/array_run_end.h>
#include <arrow/compute/api_vector.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>
#include <arrow/util/bitmap_ops.h>
#include <arrow/util/compression.h>

#include <algorithm>

#include "base/bytes.h"
#include "segment/cell.h"
#include "segment/encoded_column.h"
#include "segment/encodings.h"
#include "segment/gather.h"
#include "segment/page.h"
#include "segment/value_encoder.h"

namespace lechwe {
namespace {

constexpr int64_t kMaxGuessBytes = 64 << 20;
// Without a dictionary, a column is encoded this many rows at a time, so that each is read from memory only once.
constexpr int64_t kPartRows = 16 << 10;

// Writes the pages of one column chunk.
class PageWriter {
 public:
  PageWriter(int64_t rows, bool nullable, Codec& codec) : rows_(rows), nullable_(nullable), codec_(codec) {}

  // Adds the next rows. Only the first may have a dictionary.
  Status Add(const arrow::Array& column, const ValueEncoder& encoder) {
    column_ = &column;
    encoder_ = &encoder;
    if (leaf_.values == 0) {
      ARROW_RETURN_NOT_OK(SettleCodec(column, encoder));
      ARROW_ASSIGN_OR_RAISE(compressor_, MakeCodec(CompressionOf(codec_)));
    }
    if (const Dictionary* dictionary = encoder.dictionary.get()) {
      ARROW_RETURN_NOT_OK(AddPage(parquet::PageType::DICTIONARY_PAGE, static_cast<int64_t>(dictionary->entries),
                                  parquet::Encoding::PLAIN, BytesOf(dictionary->plain)));
      leaf_.dictionary_pages[parquet::Encoding::PLAIN] = 1;
    }
    size_t value = 0;
    for (int64_t row = 0; row < column.length();) {
      const int64_t rows = PageRows(row);
      value += EncodeBody(row, rows, value);
      const int64_t offset = std::ssize(leaf_.bytes);
      ARROW_RETURN_NOT_OK(AddPage(parquet::PageType::DATA_PAGE, rows, encoder.encoding, BytesOf(body_)));
      leaf_.pages.push_back({offset, static_cast<int32_t>(std::ssize(leaf_.bytes) - offset), leaf_.values});
      ++leaf_.data_pages[encoder.encoding];
      if (leaf_.values == 0) {
        // The first page tells how large the rest will be, so that the chunk is seldom moved.
        const int64_t page_bytes = std::min<int64_t>(leaf_.pages[0].bytes, kPageBytes) + 64;
        Reserve(leaf_.bytes, offset + std::min(page_bytes * (rows_ / rows + 1) * 9 / 8, kMaxGuessBytes));
      }
      leaf_.values += rows;
      row += rows;
    }
    return Status::OK();
  }

  EncodedLeaf Finish(LeafStatistics statistics) && {
    leaf_.statistics = std::move(statistics);
    return std::move(leaf_);
  }

  // Snappy, which every reader has, if it shrinks the first page of these values enough.
  Status SettleCodec(const arrow::Array& column, const ValueEncoder& encoder) {
    if (codec_ != Codec::kAuto) return Status::OK();
    constexpr size_t kSampleBytes = 8 << 10;
    constexpr size_t kLeastBytes = 512;
    column_ = &column;
    encoder_ = &encoder;
    EncodeBody(0, PageRows(0), 0);
    const std::string_view sample = BytesOf(body_).substr(0, kSampleBytes);
    codec_ = Codec::kNone;
    if (sample.size() < kLeastBytes) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(const auto snappy, MakeCodec(arrow::Compression::SNAPPY));
    ARROW_RETURN_NOT_OK(Compress(*snappy, sample, compressed_));
    if (static_cast<double>(compressed_.size()) <= kWorthwhileShare * static_cast<double>(sample.size())) {
      codec_ = Codec::kSnappy;
    }
    return Status::OK();
  }

 private:
  int64_t PageRows(int64_t first) const {
    const int64_t most = std::min(encoder_->page_rows, column_->length() - first);
    if (encoder_->dictionary || !arrow::is_binary_like(column_->type_id())) return most;
    const int32_t* offsets = column_->data()->GetValues<int32_t>(1) + first;
    const int32_t* end = std::partition_point(offsets + 1, offsets + most, [&](const int32_t& offset) {
      return offset - offsets[0] + 4 * (&offset - offsets) < kPageBytes;
    });
    return end - offsets;
  }

  // Gives how many of the rows are not NULL.
  size_t EncodeBody(int64_t first, int64_t rows, size_t first_value) {
    body_.clear();
    int64_t values = rows;
    if (nullable_) {
      const uint8_t* valid = column_->null_bitmap_data();
      if (column_->null_count() > 0) values = arrow::internal::CountSetBits(valid, column_->offset() + first, rows);
      Extend(body_, 4);
      if (values == 0 || values == rows) {
        AppendHybridRun(body_, values == 0 ? 0 : 1, rows, 1);
      } else {
        // One packed run of definition levels is the validity bitmap itself.
        const int64_t size = (rows + 7) / 8;
        AppendVarint(body_, size << 1 | 1);
        auto* levels = reinterpret_cast<uint8_t*>(Extend(body_, size));
        std::memset(levels, 0, size);
        arrow::internal::CopyBitmap(valid, column_->offset() + first, rows, levels, 0);
      }
      Store(body_.data(), static_cast<uint32_t>(body_.size() - 4));
    }
    encoder_->append(body_, first_value, first_value + values);
    return values;
  }

  Status AddPage(parquet::PageType::type type, int64_t values, parquet::Encoding::type encoding,
                 std::string_view plain) {
    std::string_view stored = plain;
    if (compressor_) {
      ARROW_RETURN_NOT_OK(Compress(*compressor_, plain, compressed_));
      stored = BytesOf(compressed_);
    }
    const int64_t before = std::ssize(leaf_.bytes);
    AppendPage(leaf_.bytes,
               {.type = type,
                .plain_bytes = static_cast<int32_t>(plain.size()),
                .values = static_cast<int32_t>(values),
                .encoding = encoding},
               stored);
    leaf_.plain_bytes += std::ssize(leaf_.bytes) - before - std::ssize(stored) + std::ssize(plain);
    return Status::OK();
  }

  int64_t rows_;
  bool nullable_;
  const arrow::Array* column_ = nullptr;  // During Add.
  const ValueEncoder* encoder_ = nullptr;
  Codec& codec_;
  std::unique_ptr<arrow::util::Codec> compressor_;
  Bytes body_;
  Bytes compressed_;
  EncodedLeaf leaf_;
};

// Requires parts without NULLs.
void Widen(const std::shared_ptr<arrow::DataType>& type, const LeafStatistics& part, LeafStatistics& total) {
  if (part.text_bytes) total.text_bytes = total.text_bytes.value_or(0) + *part.text_bytes;
  if (!part.min || !part.max || !total.min || !total.max) {
    total.min = total.max = std::nullopt;
    return;
  }
  const CellType cells{type, arrow::is_binary_like(type->id()) ? parquet::Type::BYTE_ARRAY : parquet::Type::INT64};
  if (cells.ToValue(*part.min) < cells.ToValue(*total.min)) total.min = part.min;
  if (cells.ToValue(*total.max) < cells.ToValue(*part.max)) total.max = part.max;
}

std::shared_ptr<arrow::Array> Longest(const arrow::ArrayVector& pieces) {
  return std::ranges::max(pieces, {}, [](const auto& piece) { return piece->length(); });
}

// Whether the pieces can be encoded one by one, and so need not be joined.
bool NeedsNoDictionary(const arrow::ArrayVector& pieces, Encoding requested) {
  const auto longest = Longest(pieces);
  return requested == Encoding::kAuto && longest->length() >= kPartRows &&
         std::ranges::none_of(pieces, [](const auto& piece) { return piece->null_count() > 0; }) &&
         LooksUnique(*longest);
}

Result<EncodedLeaf> EncodeInParts(const arrow::Field& field, const arrow::ArrayVector& pieces, int64_t rows,
                                  Codec& codec) {
  PageWriter writer(rows, field.nullable(), codec);
  // The longest piece settles the encoding and the codec, as the first may be a scrap.
  const auto sample = Longest(pieces)->Slice(0, kPartRows);
  Bytes converted;
  const bool deltas =
      PlanEncoding(*sample, Encoding::kAuto, converted).encoding == parquet::Encoding::DELTA_BINARY_PACKED;
  const Encoding encoding = deltas ? Encoding::kDelta : Encoding::kPlain;
  ARROW_RETURN_NOT_OK(writer.SettleCodec(*sample, PlanEncoding(*sample, encoding, converted)));
  std::optional<LeafStatistics> statistics;
  for (const auto& piece : pieces) {
    for (int64_t row = 0; row < piece->length(); row += kPartRows) {
      const auto part = piece->Slice(row, kPartRows);
      const ValueEncoder encoder = PlanEncoding(*part, encoding, converted);
      ARROW_RETURN_NOT_OK(writer.Add(*part, encoder));
      if (statistics) {
        Widen(field.type(), encoder.statistics, *statistics);
      } else {
        statistics = encoder.statistics;
      }
    }
  }
  statistics->nulls = 0;
  return std::move(writer).Finish(std::move(*statistics));
}

}  // namespace

arrow::Compression::type CompressionOf(Codec codec) {
  switch (codec) {
    case Codec::kSnappy:
      return arrow::Compression::SNAPPY;
    case Codec::kGzip:
      return arrow::Compression::GZIP;
    case Codec::kLz4Raw:
      return arrow::Compression::LZ4;
    case Codec::kZstd:
      return arrow::Compression::ZSTD;
    default:
      return arrow::Compression::UNCOMPRESSED;
  }
}

Result<std::vector<EncodedLeaf>> EncodeColumn(const std::shared_ptr<arrow::Field>& field,
                                              const arrow::ArrayVector& pieces, ColumnStorage& storage) {
  int64_t rows = 0;
  for (const auto& piece : pieces) {
    LECHWE_CHECK(piece->length() > 0 && (field->nullable() || piece->null_count() == 0));
    rows += piece->length();
  }
  std::vector<EncodedLeaf> leaves;
  if (pieces[0]->type_id() == arrow::Type::RUN_END_ENCODED) {
    const auto& run = static_cast<const arrow::RunEndEncodedArray&>(*pieces[0]);
    ValueEncoder encoder = PlanRepeatedText(static_cast<const arrow::BinaryArray&>(*run.values()).GetView(0), rows);
    PageWriter writer(rows, field->nullable(), storage.codec);
    ARROW_RETURN_NOT_OK(writer.Add(run, encoder));
    encoder.statistics.nulls = 0;
    leaves.push_back(std::move(writer).Finish(std::move(encoder.statistics)));
    return leaves;
  }
  const bool as_bytes = storage.decimals_as_bytes && field->type()->id() == arrow::Type::DECIMAL128;
  if (!as_bytes && NeedsNoDictionary(pieces, storage.encoding)) {
    ARROW_ASSIGN_OR_RAISE(leaves.emplace_back(), EncodeInParts(*field, pieces, rows, storage.codec));
    return leaves;
  }
  ARROW_ASSIGN_OR_RAISE(const auto values, Join(pieces));
  if (as_bytes || !HasValueEncoder(*field->type())) return EncodeWithLibparquet(field, values, storage);

  std::shared_ptr<arrow::Array> present = values;
  if (values->null_count() > 0) {
    ARROW_ASSIGN_OR_RAISE(present, arrow::compute::DropNull(*values));
  }
  Bytes converted;
  ValueEncoder encoder = PlanEncoding(*present, storage.encoding, converted);
  if (storage.encoding == Encoding::kByteStreamSplit ||
      (storage.encoding == Encoding::kDelta && arrow::is_binary_like(values->type_id()))) {
    ARROW_ASSIGN_OR_RAISE(leaves, EncodeWithLibparquet(field, values, storage));
    // Its bounds pass over NaN, and Lechwe trusts the bounds in its own files not to.
    leaves[0].statistics.min = encoder.statistics.min;
    leaves[0].statistics.max = encoder.statistics.max;
  } else {
    PageWriter writer(rows, field->nullable(), storage.codec);
    ARROW_RETURN_NOT_OK(writer.Add(*values, encoder));
    encoder.statistics.nulls = values->null_count();
    leaves.push_back(std::move(writer).Finish(std::move(encoder.statistics)));
  }
  return leaves;
}

}  // namespace lechwe
