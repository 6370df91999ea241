#include "segment/gather.h"

#include <arrow/array/array_nested.h>
#include <arrow/array/concatenate.h>
#include <arrow/array/util.h>
#include <arrow/buffer.h>
#include <arrow/util/bit_util.h>
#include <arrow/util/bitmap_generate.h>

#include <algorithm>
#include <array>
#include <bit>
#include <vector>

#include "base/bytes.h"
#include "schema/sizes.h"

namespace lechwe {
namespace {

using Chunks = std::span<const std::shared_ptr<arrow::Array>>;
using Refs = std::span<const RowRef>;

// How many rows ahead to start loading, which is about the cache misses that a core can have in flight.
constexpr size_t kLookAhead = 24;
// Runs of consecutive rows are copied whole if they are this long on average.
constexpr size_t kLongRun = 512;

// The length of the run of consecutive rows at the start of `refs`.
LECHWE_VECTORIZED size_t RunLength(Refs refs) {
  constexpr size_t kStride = 64;
  const auto first = std::bit_cast<uint64_t>(refs[0]);
  const auto follows = [&](size_t i) { return std::bit_cast<uint64_t>(refs[i]) == first + i; };
  size_t length = 1;
  while (length + kStride <= refs.size() && follows(length)) {
    uint64_t difference = 0;
    for (size_t i = length; i < length + kStride; ++i) difference |= Load<uint64_t>(&refs[i]) ^ (first + i);
    if (difference != 0) break;
    length += kStride;
  }
  while (length < refs.size() && follows(length)) ++length;
  return length;
}

// Empty unless the refs are a few long runs.
arrow::ArrayVector AsSlices(Chunks chunks, const Selection& rows) {
  arrow::ArrayVector slices;
  for (const auto& [ref, length] : rows.runs()) {
    if (!chunks[ref.batch]) return {};
    const auto slice = chunks[ref.batch]->data()->Slice(ref.row, static_cast<int64_t>(length));
    // Chunks are often consecutive parts of one array, and joining those needs no copy.
    if (const auto* last = slices.empty() ? nullptr : slices.back()->data().get();
        last != nullptr && last->buffers == slice->buffers && last->child_data == slice->child_data &&
        last->offset + last->length == slice->offset) {
      slice->offset = last->offset;
      slice->length += last->length;
      slice->null_count = arrow::kUnknownNullCount;
      slices.pop_back();
    }
    slices.push_back(arrow::MakeArray(slice));
  }
  return slices;
}

// `buffer` is 0 for validity, where a missing bitmap means all ones, and 1 for booleans. A null chunk gives zeros.
Result<std::shared_ptr<arrow::Buffer>> GatherBits(Chunks chunks, Refs refs, int buffer) {
  struct Source {
    const uint8_t* bits = nullptr;
    int64_t offset = 0;
    bool otherwise = false;
  };
  std::vector<Source> sources(chunks.size());
  for (size_t i = 0; i < chunks.size(); ++i) {
    if (chunks[i]) sources[i] = {chunks[i]->data()->GetValues<uint8_t>(buffer, 0), chunks[i]->offset(), true};
  }
  ARROW_ASSIGN_OR_RAISE(auto bitmap, arrow::AllocateEmptyBitmap(std::ssize(refs)));
  const RowRef* next = refs.data();
  arrow::internal::GenerateBitsUnrolled(bitmap->mutable_data(), 0, std::ssize(refs), [&] {
    const RowRef ref = *next++;
    const Source& source = sources[ref.batch];
    return source.bits == nullptr ? source.otherwise : arrow::bit_util::GetBit(source.bits, source.offset + ref.row);
  });
  return bitmap;
}

// Calls `use` with a function that gives the address of a row's value, or of its offset.
template <typename T, typename Use>
void WithSources(Chunks chunks, Use use) {
  if (chunks.size() == 1 && chunks[0]) {
    return use([values = chunks[0]->data()->GetValues<T>(1)](RowRef ref) { return values + ref.row; });
  }
  // A null chunk reads zeros whatever the row, so the loops need no branch.
  static constexpr std::array<T, 2> kZeros{};
  struct Source {
    const T* values;
    uint32_t row_mask;
  };
  std::vector<Source> sources;
  sources.reserve(chunks.size());
  for (const auto& chunk : chunks) {
    sources.push_back(chunk ? Source{chunk->data()->GetValues<T>(1), ~0U} : Source{kZeros.data(), 0});
  }
  use([all = sources.data()](RowRef ref) { return all[ref.batch].values + (ref.row & all[ref.batch].row_mask); });
}

template <typename T>
Status GatherFixed(Chunks chunks, Refs refs, arrow::BufferVector& buffers) {
  ARROW_ASSIGN_OR_RAISE(auto buffer, arrow::AllocateBuffer(refs.size() * sizeof(T)));
  T* out = buffer->template mutable_data_as<T>();
  WithSources<T>(chunks, [&](const auto sources) {
    for (size_t i = 0; i < refs.size(); ++i) out[i] = Load<T>(sources(refs[i]));
  });
  buffers.push_back(std::move(buffer));
  return Status::OK();
}

// The offsets of gathered text or lists, and where each value starts in its chunk.
struct Extents {
  const int32_t* offsets;
  Vec<int32_t> starts;
  int64_t total = 0;
};

// Adds the offsets to `buffers`. Each unit of a value's length will take `unit_bytes`.
Result<Extents> GatherExtents(Chunks chunks, Refs refs, int64_t unit_bytes, arrow::BufferVector& buffers) {
  ARROW_ASSIGN_OR_RAISE(buffers.emplace_back(), arrow::AllocateBuffer((std::ssize(refs) + 1) * 4));
  auto* offsets = buffers.back()->mutable_data_as<int32_t>();
  Extents extents{offsets, Vec<int32_t>(refs.size())};
  offsets[0] = 0;
  WithSources<int32_t>(chunks, [&](const auto sources) {
    int64_t total = 0;
    int32_t* const starts = extents.starts.data();
    for (size_t i = 0; i < refs.size(); ++i) {
      const auto bounds = Load<std::array<int32_t, 2>>(sources(refs[i]));
      starts[i] = bounds[0];
      total += bounds[1] - bounds[0];
      offsets[i + 1] = static_cast<int32_t>(total);
    }
    extents.total = total;
  });
  ARROW_RETURN_NOT_OK(CheckArraySize(extents.total * unit_bytes, refs.size()));
  return extents;
}

Status GatherText(Chunks chunks, Refs refs, arrow::BufferVector& buffers) {
  constexpr int32_t kShort = 32;  // Text up to this long is copied with a fixed size, which needs no branch.
  struct Text {
    const uint8_t* data = nullptr;
    int64_t size = 0;
  };
  std::vector<Text> texts(chunks.size());
  for (size_t i = 0; i < chunks.size(); ++i) {
    if (!chunks[i]) continue;
    if (const auto& data = chunks[i]->data()->buffers[2]) texts[i] = {data->data(), data->size()};
  }

  ARROW_ASSIGN_OR_RAISE(const Extents extents, GatherExtents(chunks, refs, 1, buffers));
  const int32_t* const offsets = extents.offsets;
  const int32_t* const starts = extents.starts.data();
  ARROW_ASSIGN_OR_RAISE(auto data_buffer, arrow::AllocateBuffer(extents.total + kShort));
  uint8_t* out = data_buffer->mutable_data();
  for (size_t i = 0; i < refs.size(); ++i) {
    if (const size_t ahead = i + kLookAhead; ahead < refs.size()) {
      const uint8_t* next = texts[refs[ahead].batch].data + starts[ahead];
      __builtin_prefetch(next);
      __builtin_prefetch(next + kShort - 1);
    }
    const Text& text = texts[refs[i].batch];
    const int32_t length = offsets[i + 1] - offsets[i];
    if (length <= kShort && starts[i] <= text.size - kShort) {
      std::memcpy(out + offsets[i], text.data + starts[i], kShort);
    } else if (length > 0) {
      std::memcpy(out + offsets[i], text.data + starts[i], length);
    }
  }
  buffers.push_back(std::move(data_buffer));
  return Status::OK();
}

Result<std::shared_ptr<arrow::ArrayData>> GatherData(const arrow::Field& field, Chunks chunks, Refs refs);

template <typename ChildOf>
arrow::ArrayVector ChildrenOf(Chunks chunks, ChildOf child_of) {
  arrow::ArrayVector children;
  children.reserve(chunks.size());
  for (const auto& chunk : chunks) children.push_back(chunk ? child_of(*chunk) : nullptr);
  return children;
}

// The elements of lists and maps are gathered in turn, as rows of their own.
Status GatherLists(Chunks chunks, Refs refs, arrow::ArrayData& out) {
  ARROW_ASSIGN_OR_RAISE(const Extents extents, GatherExtents(chunks, refs, sizeof(RowRef), out.buffers));
  Vec<RowRef> elements(extents.total);
  for (size_t i = 0; i < refs.size(); ++i) {
    auto row = static_cast<uint32_t>(extents.starts[i]);
    for (int32_t place = extents.offsets[i]; place < extents.offsets[i + 1]; ++place)
      elements[place] = {row++, refs[i].batch};
  }
  const auto children =
      ChildrenOf(chunks, [](const arrow::Array& list) { return arrow::MakeArray(list.data()->child_data[0]); });
  return GatherData(*out.type->field(0), children, elements).Value(&out.child_data.emplace_back());
}

Status GatherValues(Chunks chunks, Refs refs, arrow::ArrayData& out) {
  switch (out.type->id()) {
    case arrow::Type::BOOL:
      return GatherBits(chunks, refs, 1).Value(&out.buffers.emplace_back());
    case arrow::Type::STRING:
    case arrow::Type::BINARY:
      return GatherText(chunks, refs, out.buffers);
    case arrow::Type::LIST:
    case arrow::Type::MAP:
      return GatherLists(chunks, refs, out);
    case arrow::Type::STRUCT:
      for (int i = 0; i < out.type->num_fields(); ++i) {
        const auto children = ChildrenOf(chunks, [i](const arrow::Array& parent) {
          return static_cast<const arrow::StructArray&>(parent).field(i);
        });
        ARROW_ASSIGN_OR_RAISE(out.child_data.emplace_back(), GatherData(*out.type->field(i), children, refs));
      }
      return Status::OK();
    default:
      break;
  }
  switch (out.type->byte_width()) {
    case 1:
      return GatherFixed<uint8_t>(chunks, refs, out.buffers);
    case 2:
      return GatherFixed<uint16_t>(chunks, refs, out.buffers);
    case 4:
      return GatherFixed<uint32_t>(chunks, refs, out.buffers);
    case 8:
      return GatherFixed<uint64_t>(chunks, refs, out.buffers);
    default:
      return GatherFixed<std::array<uint64_t, 2>>(chunks, refs, out.buffers);
  }
}

// A NOT NULL field of a NULL struct comes out as zero or empty.
Result<std::shared_ptr<arrow::ArrayData>> GatherData(const arrow::Field& field, Chunks chunks, Refs refs) {
  if (field.type()->id() == arrow::Type::NA) {
    return arrow::ArrayData::Make(field.type(), std::ssize(refs), {nullptr}, std::ssize(refs));
  }
  auto out = arrow::ArrayData::Make(field.type(), std::ssize(refs), {nullptr});
  const auto has_nulls = [](const auto& chunk) { return !chunk || chunk->null_count() > 0; };
  if (field.nullable() && std::ranges::any_of(chunks, has_nulls)) {
    ARROW_ASSIGN_OR_RAISE(out->buffers[0], GatherBits(chunks, refs, 0));
    out->null_count = arrow::kUnknownNullCount;
  }
  ARROW_RETURN_NOT_OK(GatherValues(chunks, refs, *out));
  return out;
}

}  // namespace

Selection::Selection(Refs refs) : refs_(refs) {
  const size_t most_runs = 1 + refs.size() / kLongRun;
  for (size_t i = 0; i < refs.size(); i += runs_.back().length) {
    if (runs_.size() == most_runs) {
      runs_.clear();
      return;
    }
    runs_.push_back({refs[i], RunLength(refs.subspan(i))});
  }
}

Selection Selection::Slice(size_t begin, size_t end) const {
  if (runs_.empty()) return refs_.subspan(begin, end - begin);
  Selection part;
  part.refs_ = refs_.subspan(begin, end - begin);
  size_t start = 0;
  for (const Run& run : runs_) {
    const size_t from = std::max(start, begin);
    const size_t to = std::min(start += run.length, end);
    if (from < to) part.runs_.push_back({refs_[from], to - from});
  }
  return part;
}

Result<std::shared_ptr<arrow::Array>> Join(const arrow::ArrayVector& pieces) {
  return pieces.size() == 1 ? pieces.front() : arrow::Concatenate(pieces);
}

Result<std::shared_ptr<arrow::Array>> Gather(const std::shared_ptr<arrow::DataType>& type, Chunks chunks,
                                             const Selection& rows) {
  ARROW_ASSIGN_OR_RAISE(const arrow::ArrayVector pieces, GatherPieces(type, chunks, rows));
  return Join(pieces);
}

Result<arrow::ArrayVector> GatherPieces(const std::shared_ptr<arrow::DataType>& type, Chunks chunks,
                                        const Selection& rows) {
  const Refs refs = rows.refs();
  if (arrow::ArrayVector slices = AsSlices(chunks, rows); !slices.empty()) {
    int64_t bytes = 0;
    for (const auto& slice : slices) bytes += DecodedBytes(*slice);
    ARROW_RETURN_NOT_OK(CheckArraySize(bytes, refs.size()));
    return slices;
  }
  ARROW_ASSIGN_OR_RAISE(const auto data, GatherData(arrow::Field("", type), chunks, refs));
  return arrow::ArrayVector{arrow::MakeArray(data)};
}

}  // namespace lechwe
