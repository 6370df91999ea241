#include "table/read/key_search.h"

#include <arrow/array/array_base.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <hwy/contrib/sort/vqsort.h>

#include <algorithm>
#include <array>
#include <bit>
#include <limits>
#include <utility>

#include "index/sort.h"
#include "table/upkeep/live_rows.h"
#include "table/upkeep/pinned.h"

namespace lechwe {
namespace {

using Op = Predicate::Op;
using Values = std::vector<Value>;

constexpr size_t kMostListedKeys = 64 << 10;
// A longer range is read sooner by a scan, which statistics confine to a few row groups.
constexpr size_t kMostRangeRows = 2048;

// The addresses of the keys' rows, ascending. `sources` gets where each row's key is, unless a key has several rows.
Result<Vec<RowAddress>> Find(const TableView& view, std::span<const KeySpan> batches, Vec<RowRef>& sources) {
  ARROW_ASSIGN_OR_RAISE(const Vec<RowRef> sorted, SortKeys(batches));
  const Keys keys = GatherKeys(batches, sorted);
  KeyStates states(view.definition(), sorted.size());
  ARROW_RETURN_NOT_OK(view.keys->FindAll(keys.view(), states));
  Vec<hwy::K64V64> found;
  found.reserve(sorted.size() + states.duplicates().size());
  for (size_t i = 0; i < sorted.size(); ++i) {
    if (states.address(i).segment != KeyStates::kAbsent)
      found.push_back({std::bit_cast<uint64_t>(sorted[i]), std::bit_cast<uint64_t>(states.address(i))});
  }
  for (const RowAddress address : states.duplicates()) found.push_back({0, std::bit_cast<uint64_t>(address)});
  hwy::VQSort(found.data(), found.size(), hwy::SortAscending());
  found.erase(std::ranges::unique(found, {}, &hwy::K64V64::key).begin(), found.end());

  Vec<RowAddress> addresses(found.size());
  sources.resize(states.duplicates().empty() ? found.size() : 0);
  for (size_t i = 0; i < found.size(); ++i) addresses[i] = std::bit_cast<RowAddress>(found[i].key);
  for (size_t i = 0; i < sources.size(); ++i) sources[i] = std::bit_cast<RowRef>(found[i].value);
  return addresses;
}

// The only values that the predicate lets the column have, if it lists them.
std::optional<Values> ListedValues(const Predicate& predicate, int column) {
  if (predicate.op == Op::kEqual && predicate.column == column) return Values{predicate.value};
  std::optional<Values> values;
  for (const Predicate& child : predicate.children) {
    std::optional<Values> listed = ListedValues(child, column);
    if (predicate.op == Op::kOr && !listed) return std::nullopt;
    if (predicate.op == Op::kOr && values) {
      std::ranges::move(*listed, std::back_inserter(*values));
    } else if (listed && (!values || listed->size() < values->size())) {
      values = std::move(listed);
    }
  }
  return values;
}

// A value that the predicate does not let the column pass, by one of the two comparisons.
const Value* FindBound(const Predicate& predicate, int column, Op strict, Op loose) {
  if ((predicate.op == strict || predicate.op == loose) && predicate.column == column) return &predicate.value;
  for (const Predicate& child : predicate.children) {
    if (const Value* bound = predicate.op == Op::kAnd ? FindBound(child, column, strict, loose) : nullptr) return bound;
  }
  return nullptr;
}

bool StepUp(Value& value) {
  if (auto* text = std::get_if<std::string>(&value)) {
    text->push_back('\0');
    return true;
  }
  auto* number = std::get_if<int64_t>(&value);
  if (number == nullptr || *number == std::numeric_limits<int64_t>::max()) return false;
  ++*number;
  return true;
}

Result<std::optional<FoundRows>> FindCombinations(const TableView& view, const std::vector<Values>& lists,
                                                  size_t count) {
  Keys keys;
  Values values(lists.size());
  for (size_t combination = 0; combination < count; ++combination) {
    for (size_t part = 0, rest = combination; part < lists.size(); rest /= lists[part++].size())
      values[part] = lists[part][rest % lists[part].size()];
    const Result<OwnedKey> key = EncodeKey(view.definition(), values);
    if (!key.ok()) return std::nullopt;
    keys.push_back(key->view());
  }
  Vec<RowRef> sources;
  ARROW_ASSIGN_OR_RAISE(Vec<RowAddress> addresses, Find(view, std::array{keys.view()}, sources));
  return FoundRows{std::move(addresses)};
}

// `from` has the one value that each of the first key columns can have.
Result<std::optional<FoundRows>> FindRange(const TableView& view, const Predicate& predicate, Values from) {
  const TableDefinition& table = view.definition();
  const int next = table.key[from.size()];
  const Value* least = FindBound(predicate, next, Op::kGreater, Op::kGreaterOrEqual);
  const Value* most = FindBound(predicate, next, Op::kLess, Op::kLessOrEqual);
  if (from.empty() && (least == nullptr || most == nullptr)) return std::nullopt;
  // The index gives one row of each key, and the bloom kind would read the key column to give any.
  if (table.index == IndexKind::kBloom || MayHaveDuplicates(view)) return std::nullopt;
  Values to = from;
  if (least != nullptr) from.push_back(*least);
  if (most != nullptr) to.push_back(*most);
  if (!StepUp(to.back())) return std::nullopt;
  const Result<OwnedKey> begin = EncodeKey(table, from);
  const Result<OwnedKey> end = EncodeKey(table, to);
  if (!begin.ok() || !end.ok()) return std::nullopt;

  ARROW_ASSIGN_OR_RAISE(const auto stream, view.keys->Range(*begin, *end));
  FoundRows found;
  while (found.addresses.size() <= kMostRangeRows) {
    ARROW_ASSIGN_OR_RAISE(const Vec<RowAddress> more, stream->Next(kMostRangeRows + 1 - found.addresses.size()));
    if (more.empty()) {
      std::ranges::sort(found.addresses, {}, [](RowAddress address) { return std::bit_cast<uint64_t>(address); });
      return found;
    }
    AppendAll<RowAddress>(found.addresses, more);
  }
  return std::nullopt;
}

}  // namespace

Result<FoundRows> FindKeys(const TableView& view, const arrow::RecordBatchVector& keys) {
  if (keys.empty()) return FoundRows();
  std::vector<Keys> encoded;
  encoded.reserve(keys.size());
  for (const auto& batch : keys) encoded.push_back(EncodeKeys(batch->columns()));
  FoundRows found;
  Vec<RowRef> sources;
  ARROW_ASSIGN_OR_RAISE(found.addresses, Find(view, ViewsOf(encoded), sources));
  for (int part = 0; !sources.empty() && part < keys[0]->num_columns(); ++part) {
    arrow::ArrayVector chunks;
    for (const auto& batch : keys) chunks.push_back(batch->column(part));
    ARROW_ASSIGN_OR_RAISE(found.keys.emplace_back(), Gather(chunks[0]->type(), chunks, sources));
  }
  return found;
}

Result<KeyRows> FindKeysOf(const TableView& source, std::span<const RowAddress> rows, const TableView& view) {
  ARROW_ASSIGN_OR_RAISE(const Keys keys, ReadKeys(source, rows));
  const std::array batches{keys.view()};
  ARROW_ASSIGN_OR_RAISE(const Vec<RowRef> sorted, SortKeys(batches));
  KeyStates states(view.definition(), sorted.size());
  ARROW_RETURN_NOT_OK(view.keys->FindAll(GatherKeys(batches, sorted).view(), states));
  KeyRows found{.duplicates = states.duplicates()};
  for (size_t i = 0; i < sorted.size(); ++i) {
    if (states.address(i).segment != KeyStates::kAbsent) found.winners.push_back(states.address(i));
  }
  return found;
}

Result<std::optional<FoundRows>> FindByPredicate(const TableView& view, const Predicate& predicate) {
  if (!view.keys || predicate.op == Op::kAlways) return std::nullopt;
  std::vector<Values> lists;
  Values prefix;
  size_t count = 1;
  for (const int column : view.definition().key) {
    std::optional<Values> listed = ListedValues(predicate, column);
    count *= listed ? listed->size() : 1;
    if (!listed || count > kMostListedKeys) return FindRange(view, predicate, std::move(prefix));
    if (count == 1) prefix.push_back(listed->front());
    lists.push_back(*std::move(listed));
  }
  return FindCombinations(view, lists, count);
}

}  // namespace lechwe
