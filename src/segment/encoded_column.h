// One column of one row group, encoded and ready for its place in a file.
#pragma once

#include <arrow/type_fwd.h>
#include <parquet/types.h>

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/vec.h"
#include "schema/definition.h"
#include "segment/page.h"

namespace lechwe {

// A point read checks and decodes one page of each column, and a scan pays a little for each page that it passes.
inline constexpr int64_t kPageBytes = 32 << 10;

struct LeafStatistics {
  std::optional<std::string> min;  // As cells. Both or neither.
  std::optional<std::string> max;
  std::optional<int64_t> nulls;
  std::optional<int64_t> text_bytes;  // Once decoded. Readers size their batches by it.
};

// A column chunk: the dictionary page, if there is one, and then the data pages.
struct EncodedLeaf {
  Bytes bytes;
  std::vector<PagePlace> pages;  // The data pages, by offset within `bytes`.
  int64_t values = 0;
  int64_t plain_bytes = 0;
  std::map<parquet::Encoding::type, int32_t> dictionary_pages;  // How many have each encoding.
  std::map<parquet::Encoding::type, int32_t> data_pages;
  LeafStatistics statistics;
};

// The values come in one or more pieces, none empty. A flat column has one leaf. `storage.codec` is settled on the
// first call for a file, which has one for each column. Text that is the same in every row may come as one run-end
// encoded run.
Result<std::vector<EncodedLeaf>> EncodeColumn(const std::shared_ptr<arrow::Field>& field,
                                              const arrow::ArrayVector& pieces, ColumnStorage& storage);

// EncodeColumn has fast paths for the common types and encodings, and leaves the rest to this.
Result<std::vector<EncodedLeaf>> EncodeWithLibparquet(const std::shared_ptr<arrow::Field>& field,
                                                      const std::shared_ptr<arrow::Array>& values,
                                                      ColumnStorage& storage);

// Requires a codec other than kAuto.
arrow::Compression::type CompressionOf(Codec codec);

}  // namespace lechwe
