#include "sql/scan/row_filter.h"

#include <duckdb/planner/filter/constant_filter.hpp>
#include <duckdb/planner/filter/dynamic_filter.hpp>
#include <duckdb/planner/filter/selectivity_optional_filter.hpp>
#include <duckdb/storage/table/column_segment.hpp>
#include <mutex>

namespace lechwe {

using duckdb::TableFilterType;

const duckdb::TableFilter* RowFilter::WorthTesting(const duckdb::TableFilter& filter) {
  if (filter.filter_type != TableFilterType::OPTIONAL_FILTER ||
      dynamic_cast<const duckdb::SelectivityOptionalFilter*>(&filter) != nullptr) {
    return &filter;
  }
  // The worst row of an ORDER BY with a LIMIT so far. Few pass, so the other columns are hardly read.
  const duckdb::TableFilter& child = *filter.Cast<duckdb::OptionalFilter>().child_filter;
  return child.filter_type == TableFilterType::DYNAMIC_FILTER ? &child : nullptr;
}

RowFilter::RowFilter(duckdb::ClientContext& context, const duckdb::TableFilter& filter, size_t slot)
    : filter_(&filter),
      state_(filter.filter_type == TableFilterType::DYNAMIC_FILTER
                 ? duckdb::make_uniq<duckdb::TableFilterState>()
                 : duckdb::TableFilterState::Initialize(context, filter)),
      slot_(slot) {}

double RowFilter::Rank() const {
  return cost_ * static_cast<double>(tested_ + 2) / static_cast<double>(tested_ - passed_ + 1);
}

size_t RowFilter::Select(duckdb::Vector& values, size_t count, duckdb::SelectionVector& passed) {
  const TableFilterType kind = filter_->filter_type;
  const bool by_entry = values.GetVectorType() == duckdb::VectorType::DICTIONARY_VECTOR &&
                        kind == TableFilterType::CONSTANT_COMPARISON &&
                        !duckdb::DictionaryVector::DictionaryId(values).empty();
  const bool is_text = values.GetType().InternalType() == duckdb::PhysicalType::VARCHAR;
  cost_ = (kind == TableFilterType::CONSTANT_COMPARISON ? 1 : 3) * (is_text && !by_entry ? 4 : 1);
  const size_t kept = by_entry ? TestDictionary(values, count, passed) : Test(values, count, passed);
  tested_ += count;
  passed_ += kept;
  return kept;
}

size_t RowFilter::Test(duckdb::Vector& values, size_t count, duckdb::SelectionVector& passed) {
  duckdb::unique_ptr<duckdb::TableFilter> current;
  if (filter_->filter_type == TableFilterType::DYNAMIC_FILTER) {
    const auto& shared = filter_->Cast<duckdb::DynamicFilter>().filter_data;
    if (!shared || !shared->initialized) return count;
    const std::scoped_lock lock(shared->lock);
    current = shared->filter->Copy();
  }
  if (values.GetType().IsNested()) values.Flatten(count);
  duckdb::UnifiedVectorFormat format;
  values.ToUnifiedFormat(count, format);
  duckdb::idx_t kept = count;
  duckdb::ColumnSegment::FilterSelection(passed, values, format, current ? *current : *filter_, *state_, count, kept);
  return kept;
}

size_t RowFilter::TestDictionary(duckdb::Vector& values, size_t count, duckdb::SelectionVector& passed) {
  using duckdb::DictionaryVector;
  if (dictionary_ != DictionaryVector::DictionaryId(values)) {
    verdicts_.assign(DictionaryVector::DictionarySize(values).GetIndex(), 0);
    duckdb::SelectionVector entries;
    const size_t kept = Test(DictionaryVector::Child(values), verdicts_.size(), entries);
    for (size_t i = 0; i < kept; ++i) verdicts_[entries.get_index(i)] = 1;
    dictionary_ = DictionaryVector::DictionaryId(values);
  }
  passed.Initialize(count);
  const uint32_t* const codes = DictionaryVector::SelVector(values).data();
  const uint8_t* const verdicts = verdicts_.data();
  uint32_t* const out = passed.data();
  size_t kept = 0;
  for (uint32_t i = 0; i < count; ++i) {
    out[kept] = i;
    kept += verdicts[codes[i]];
  }
  return kept;
}

}  // namespace lechwe
