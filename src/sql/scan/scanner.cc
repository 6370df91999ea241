#include "sql/scan/scanner.h"

#include <arrow/array/array_base.h>
#include <arrow/buffer.h>

#include <algorithm>
#include <bit>
#include <duckdb/main/client_context.hpp>

#include "sql/errors.h"
#include "table/read/group_scan.h"

namespace lechwe {
namespace {

constexpr size_t kWindowsPerRanking = 16;

// For each byte, the places of its set bits.
constexpr auto kSetBits = [] {
  std::array<std::array<uint32_t, 8>, 256> table{};
  for (size_t byte = 0; byte < table.size(); ++byte) {
    for (uint32_t bit = 0, count = 0; bit < 8; ++bit) {
      if ((byte >> bit & 1) != 0) table[byte][count++] = bit;
    }
  }
  return table;
}();

// Gives how many of the first `bits` are set. It may write eight places more.
LECHWE_VECTORIZED size_t ListSetBits(const uint8_t* bytes, size_t bits, uint32_t* __restrict out) {
  size_t count = 0;
  for (uint32_t first = 0; first < bits; first += 8) {
    const uint8_t byte = bytes[first / 8];
    for (size_t i = 0; i < 8; ++i) out[count + i] = first + kSetBits[byte][i];
    count += std::popcount(byte);
  }
  while (count > 0 && out[count - 1] >= bits) --count;
  return count;
}

}  // namespace

Scanner::Scanner(duckdb::ClientContext& context, SharedScan& scan)
    : context_(context), scan_(scan), leaves_(scan.read.size()), filled_(scan.read.size()) {
  duckdb::vector<duckdb::LogicalType> types;
  readers_.reserve(scan.read.size());
  for (const int column : scan.read) {
    readers_.emplace_back(context, *scan.columns, std::max(column, ColumnReader::kAddress), scan.allowance);
    types.push_back(column >= 0 ? scan.columns->types[column] : duckdb::LogicalType::ROW_TYPE);
  }
  slots_.Initialize(context, types);
  for (const size_t slot : scan.output) leaves_[slot] = true;
  if (scan.filters == nullptr) return;
  for (const auto& [slot, filter] : scan.filters->filters) RowFilter::Split(context, *filter, slot, filters_);
}

void Scanner::Read(duckdb::DataChunk& output) {
  do {
    if (context_.interrupted) throw duckdb::InterruptException();
    if (!NextWindow()) return;
  } while (window_.rows.count == 0 || !ApplyFilters());
  for (size_t i = 0; i < scan_.output.size(); ++i) {
    const size_t slot = scan_.output[i];
    if (scan_.read[slot] == SharedScan::kNothing) continue;
    ReadSlot(slot);
    output.data[i].Reference(slots_.data[slot]);
  }
  output.SetCardinality(window_.rows.count);
}

bool Scanner::NextSlice() {
  while (true) {
    if (done_ >= piece_.end) {
      const std::optional<size_t> number = scan_.pieces->Take();
      if (!number) return false;
      piece_number_ = *number;
      piece_ = (*scan_.pieces)[*number];
      done_ = piece_.begin;
      const Segment& segment = scan_.view->snapshot->segments[piece_.segment];
      if (!slice_.reader || slice_.segment != piece_.segment) {
        slice_.reader =
            OrThrow(SegmentReader::Open(*scan_.view->storage, *segment.file, scan_.view->definition().schema));
      }
      slice_.segment = piece_.segment;
    }
    if (scan_.found) {
      OpenSliceOfFound();
      return true;
    }
    if (OpenSliceOfFile()) return true;
  }
}

bool Scanner::OpenSliceOfFile() {
  const SegmentReader& reader = *slice_.reader;
  slice_.group = reader.GroupOf(static_cast<uint32_t>(done_));
  slice_.first = done_;
  const int64_t group_end = reader.GroupStart(slice_.group + 1);
  done_ = std::min(piece_.end, group_end);
  if (!scan_.pruner()->MayHaveRows(reader, slice_.group)) return false;
  bool by_page = true;
  for (ColumnReader& column : readers_) by_page = column.Open(slice_) && by_page;
  if (!by_page) {
    // The piece in which such a group starts takes all of it.
    if (slice_.first != reader.GroupStart(slice_.group)) return false;
    done_ = group_end;
  }
  slice_.count = done_ - slice_.first;
  const DeadRows* dead = scan_.view->snapshot->segments[piece_.segment].dead.get();
  live_ = dead != nullptr ? OrThrow(LiveBits(dead, slice_.first, done_)) : nullptr;
  return true;
}

void Scanner::OpenSliceOfFound() {
  const FoundRows& found = *scan_.found;  // NOLINT(bugprone-unchecked-optional-access): the caller has checked.
  const int64_t begin = done_;
  slice_.group = slice_.reader->GroupOf(found.addresses[begin].row);
  const int64_t group_end = slice_.reader->GroupStart(slice_.group + 1);
  listed_.clear();
  for (; done_ < piece_.end && found.addresses[done_].row < group_end; ++done_)
    listed_.push_back(found.addresses[done_].row);
  slice_.listed = listed_;
  slice_.count = listed_.size();
  const std::vector<int>& key = scan_.view->definition().key;
  for (size_t slot = 0; slot < readers_.size(); ++slot) {
    const size_t part = std::ranges::find(key, scan_.read[slot]) - key.begin();
    if (part < found.keys.size()) {
      readers_[slot].Give(*found.keys[part]->Slice(begin, done_ - begin));
    } else {
      readers_[slot].Open(slice_);
    }
  }
}

bool Scanner::NextWindow() {
  window_.begin += window_.span;
  if (window_.begin >= slice_.count) {
    const bool more = NextSlice();
    if (!more) slice_.count = 0;
    window_ = {};
    if (!more) return false;
  }
  window_.span = std::min<size_t>(STANDARD_VECTOR_SIZE, slice_.count - window_.begin);
  const size_t count =
      live_ ? ListSetBits(live_->data() + window_.begin / 8, window_.span, chosen_.data()) : window_.span;
  window_.chosen = count < window_.span ? chosen_.data() : nullptr;
  ListRows(count);
  filled_.assign(filled_.size(), false);
  slots_.Reset();
  return true;
}

void Scanner::ListRows(size_t count) {
  if (slice_.listed.empty()) {
    window_.rows = {slice_.first + static_cast<int64_t>(window_.begin), count, window_.chosen};
    return;
  }
  const uint32_t* const listed = slice_.listed.data() + window_.begin;
  for (size_t i = 0; i < count; ++i) chosen_rows_[i] = listed[window_.chosen != nullptr ? chosen_[i] : i];
  window_.rows = {0, count, chosen_rows_.data()};
}

void Scanner::Narrow(const duckdb::SelectionVector& passed, size_t count) {
  const uint32_t* const places = passed.data();
  if (window_.chosen == nullptr) {
    std::copy_n(places, count, chosen_.data());
  } else {
    for (size_t i = 0; i < count; ++i) chosen_[i] = chosen_[places[i]];
  }
  window_.chosen = chosen_.data();
  ListRows(count);
}

void Scanner::ReadSlot(size_t slot) {
  if (!filled_[slot]) readers_[slot].Read(slice_, window_, slots_.data[slot]);
  filled_[slot] = true;
}

bool Scanner::ApplyFilters() {
  if (++windows_ % kWindowsPerRanking == 0) std::ranges::stable_sort(filters_, {}, &RowFilter::Rank);
  for (auto filter = filters_.begin(); filter != filters_.end(); ++filter) {
    ReadSlot(filter->slot());
    duckdb::SelectionVector passed;
    const size_t count = filter->Select(slots_.data[filter->slot()], window_.rows.count, passed);
    if (count == 0) return false;
    if (count == window_.rows.count) continue;
    Narrow(passed, count);
    for (size_t slot = 0; slot < filled_.size(); ++slot) {
      const auto reads_it = [&](const RowFilter& later) { return later.slot() == slot; };
      if (filled_[slot] && (leaves_[slot] || std::any_of(filter + 1, filters_.end(), reads_it)))
        slots_.data[slot].Slice(passed, count);
    }
  }
  return true;
}

}  // namespace lechwe
