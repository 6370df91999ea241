#include "segment/flat_column.h"

#include <arrow/type.h>
#include <arrow/util/compression.h>

#include <utility>

#include "base/memory.h"
#include "segment/libparquet.h"

namespace lechwe {

Result<std::optional<FlatColumn>> FlatColumn::Open(std::shared_ptr<const SegmentReader> reader, int group, int column) {
  const FileColumn& place = reader->footer_->columns[column];
  if (!place.cells || place.cells->physical == parquet::Type::FIXED_LEN_BYTE_ARRAY) return std::nullopt;
  FlatColumn flat;
  flat.column_ = column;
  flat.layout_ = reader->LayoutOf(place.first_leaf);
  const Status read =
      CallingLibparquet([&] { return reader->DirectoryOf(group, place.first_leaf).Value(&flat.directory_); });
  ARROW_RETURN_NOT_OK(reader->Blame(read, column));
  if (!flat.directory_->pickable) return std::nullopt;
  flat.reader_ = std::move(reader);
  return flat;
}

Status FlatColumn::Load(int64_t row, CacheAllowance& allowance) {
  const size_t index = directory_->PageOf(row);
  const CacheKey key{reader_->footer_->cache_id, CacheKey::Kind::kFlatPage,
                     static_cast<uint64_t>(directory_->pages[index].offset)};
  const bool seen = directory_->seen[index].exchange(true, std::memory_order_relaxed);
  page_ = seen ? FindInCache<FlatPage>(key) : nullptr;
  const bool keep = !page_ && seen && allowance.load(std::memory_order_relaxed) > 0;
  if (!page_) {
    Result<FlatPage> decoded = CallingLibparquet([&] { return Decode(index); });
    ARROW_RETURN_NOT_OK(reader_->Blame(decoded.status(), column_));
    if (keep) decoded->Shrink(directory_->dictionary, layout_);
    page_ = std::make_shared<const FlatPage>(*std::move(decoded));
    if (!keep) return Status::OK();
    AddToCache(key, page_, page_->bytes());
  }
  allowance.fetch_sub(page_->bytes(), std::memory_order_relaxed);
  return Status::OK();
}

Result<FlatPage> FlatColumn::Decode(size_t index) const {
  ARROW_ASSIGN_OR_RAISE(const auto codec, MakeCodec(directory_->compression));
  Bytes stored;
  Bytes plain;
  ARROW_ASSIGN_OR_RAISE(const Page page, reader_->ReadDataPage(*directory_, index, codec.get(), stored, plain));
  Bytes& holder = plain.empty() ? stored : plain;
  ARROW_ASSIGN_OR_RAISE(FlatPage flat, FlatPage::Decode(page, std::move(holder), layout_, directory_->dictionary,
                                                        directory_->pages[index].first_row));
  if (flat.has_nulls() && !reader_->footer_->schema->field(column_)->nullable())
    return Corrupt("a NOT NULL column holds NULL");
  return flat;
}

}  // namespace lechwe
