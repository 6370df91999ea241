#include "index/run.h"

#include <arrow/buffer.h>

#include <algorithm>
#include <array>
#include <numeric>

namespace lechwe {
namespace {

constexpr std::string_view kMagic = "LECHWRUN";
constexpr uint32_t kFormat = 1;
constexpr size_t kPreambleBytes = 16;     // Magic, format and CRC.
constexpr size_t kFilterBitsPerKey = 12;  // About one absent key in a hundred gets through.

struct Header {
  uint64_t entries;
  uint16_t has_orders;
  uint16_t sparse;
  uint32_t owner_bytes;
  uint32_t fence_tail_bytes;
  uint32_t filter_crc;
  uint64_t filter_words;
  uint64_t block_bytes;
  uint64_t most_order_head;
};

size_t Padded(size_t bytes) { return (bytes + 7) / 8 * 8; }

// Where each part starts.
struct Layout {
  explicit Layout(const Header& header)
      : blocks((header.entries + kBlockEntries - 1) / kBlockEntries),
        all_blocks(header.has_orders != 0 ? 2 * blocks : blocks),
        fence_heads(owner + Padded(header.owner_bytes)),
        block_offsets(fence_heads + 8 * (blocks + 1)),
        fence_offsets(block_offsets + 8 * (all_blocks + 1)),
        fence_tails(fence_offsets + 4 * (blocks + 2)),
        filter(Padded(fence_tails + header.fence_tail_bytes)),
        first_block(filter + 8 * header.filter_words) {}

  size_t blocks;  // Of keys.
  size_t all_blocks;
  size_t owner = kPreambleBytes + sizeof(Header);
  size_t fence_heads;
  size_t block_offsets;
  size_t fence_offsets;
  size_t fence_tails;
  size_t filter;
  size_t first_block;
};

LECHWE_VECTORIZED uint64_t Greatest(std::span<const uint64_t> heads) {
  uint64_t greatest = 0;
  for (const uint64_t head : heads) greatest = std::max(greatest, head);
  return greatest;
}

LECHWE_VECTORIZED bool HasFewGaps(KeySpan keys) {
  if (keys.tail_bytes() > 0) return false;
  // Narrow integers sit at the top of their heads.
  uint64_t bits = 0;
  for (const uint64_t head : keys.heads) bits |= head - keys.heads.front();
  return bits == 0 || (keys.heads.back() - keys.heads.front()) >> std::countr_zero(bits) < 2 * keys.size();
}

void FillFilter(KeySpan keys, std::span<uint64_t> words) {
  for (size_t i = 0; i < keys.size() && !words.empty(); ++i) {
    const uint64_t hash = HashOf(keys[i]);
    words[Run::FilterWord(hash, words.size())] |= Run::FilterBits(hash);
  }
}

}  // namespace

Bytes EncodeRun(const std::string& owner, const RunEntries& entries, const RunOptions& options) {
  const RunEntries& all = options.stands_for != nullptr ? *options.stands_for : entries;
  const KeySpan keys = entries.keys;
  LECHWE_CHECK(keys.size() > 0);
  Keys fences;
  fences.offsets = {0};
  for (size_t i = 0; i < keys.size(); i += kBlockEntries) fences.push_back(keys[i]);
  fences.push_back(keys[keys.size() - 1]);

  Header header{
      .entries = keys.size(),
      .has_orders = static_cast<uint16_t>(entries.orders.size() > 0),
      .sparse = static_cast<uint16_t>(options.stands_for != nullptr),
      .owner_bytes = static_cast<uint32_t>(owner.size()),
      .fence_tail_bytes = static_cast<uint32_t>(fences.tails.size()),
      .filter_words = !options.filter || HasFewGaps(all.keys) ? 0 : all.keys.size() * kFilterBitsPerKey / 64 + 1,
      .most_order_head = Greatest(all.orders.heads)};
  const Layout layout(header);
  Bytes out;
  Reserve(out, layout.first_block + 16 * keys.size() + keys.tail_bytes() + entries.orders.tail_bytes() + 256);
  std::memset(Extend(out, layout.first_block), 0, layout.first_block);
  FillFilter(all.keys, {reinterpret_cast<uint64_t*>(out.data() + layout.filter), header.filter_words});
  header.filter_crc = Crc32(BytesOf(out).substr(layout.filter));

  std::array<uint64_t, kBlockEntries> places;
  for (size_t block = 0; block < layout.all_blocks; ++block) {
    const size_t begin = block % layout.blocks * kBlockEntries;
    const size_t end = std::min(begin + kBlockEntries, keys.size());
    if (block >= layout.blocks) {
      AppendBlock(out, {}, entries.orders.Slice(begin, end));
    } else if (entries.payloads.empty()) {
      std::iota(places.begin(), places.end(), begin);
      AppendBlock(out, {places.data(), end - begin}, keys.Slice(begin, end));
    } else {
      AppendBlock(out, entries.payloads.subspan(begin, end - begin), keys.Slice(begin, end));
    }
    header.block_bytes = out.size() - layout.first_block;
    Store(&out[layout.block_offsets + 8 * (block + 1)], header.block_bytes);
  }
  std::memset(Extend(out, kBitPackedSlack), 0, kBitPackedSlack);

  const auto put = [&](size_t offset, std::string_view bytes) { std::ranges::copy(bytes, out.data() + offset); };
  put(0, kMagic);
  Store(&out[kMagic.size()], kFormat);
  Store(&out[kPreambleBytes], header);
  put(layout.owner, owner);
  put(layout.fence_heads, BytesOf(fences.heads));
  put(layout.fence_offsets, BytesOf(fences.offsets));
  put(layout.fence_tails, BytesOf(fences.tails));
  Store(&out[kPreambleBytes - 4], Crc32(BytesOf(out).substr(kPreambleBytes, layout.filter - kPreambleBytes)));
  return out;
}

Result<std::unique_ptr<const Run>> Run::Open(std::shared_ptr<arrow::Buffer> file, const std::string& owner,
                                             std::string name) {
  const std::string_view bytes(*file);
  const auto damaged = [&](std::string_view why) { return Corrupt("{} is damaged: {}", name, why); };
  if (bytes.size() < kPreambleBytes + sizeof(Header) || !bytes.starts_with(kMagic)) return damaged("it has no header");
  if (const auto format = Load<uint32_t>(&bytes[kMagic.size()]); format != kFormat) {
    return Error(ErrorKind::kUnsupported, "{} has format {}, and this version of Lechwe reads {}", name, format,
                 kFormat);
  }
  const auto header = Load<Header>(&bytes[kPreambleBytes]);
  const Layout layout(header);
  if (header.entries == 0 || header.entries >> 32 != 0 || header.filter_words >> 32 != 0 ||
      header.block_bytes > bytes.size() || layout.first_block + header.block_bytes + kBitPackedSlack != bytes.size()) {
    return damaged("it has the wrong size");
  }
  if (Load<uint32_t>(&bytes[kPreambleBytes - 4]) !=
      Crc32(bytes.substr(kPreambleBytes, layout.filter - kPreambleBytes))) {
    return damaged("its header does not match its checksum");
  }
  if (bytes.substr(layout.owner, header.owner_bytes) != owner) return damaged("it belongs to another table or file");

  LECHWE_CHECK(reinterpret_cast<uintptr_t>(bytes.data()) % 8 == 0);
  const auto words = [&](size_t offset) { return reinterpret_cast<const uint64_t*>(&bytes[offset]); };
  const std::span block_offsets(words(layout.block_offsets), layout.all_blocks + 1);
  const std::span fence_offsets(reinterpret_cast<const uint32_t*>(&bytes[layout.fence_offsets]), layout.blocks + 2);
  if (!std::ranges::is_sorted(block_offsets) || block_offsets.back() != header.block_bytes ||
      !std::ranges::is_sorted(fence_offsets) || fence_offsets.back() != header.fence_tail_bytes) {
    return damaged("its directory is out of order");
  }

  auto run = std::make_unique<Run>();
  run->entries_ = header.entries;
  run->key_blocks_ = layout.blocks;
  run->most_order_head_ = header.most_order_head;
  run->fences_ = {{words(layout.fence_heads), layout.blocks + 1},
                  header.fence_tail_bytes == 0 ? nullptr : fence_offsets.data(),
                  &bytes[layout.fence_tails]};
  run->block_offsets_ = block_offsets.data();
  run->blocks_ = &bytes[layout.first_block];
  run->filter_ = {words(layout.filter), header.filter_words};
  run->filter_crc_ = header.filter_crc;
  run->sparse_ = header.sparse != 0;
  run->block_checked_ = std::vector<std::atomic<bool>>(layout.all_blocks);
  run->file_ = std::move(file);
  run->name_ = std::move(name);
  return run;
}

Result<std::unique_ptr<const Run>> Run::Open(const Bytes& bytes, const std::string& owner, std::string name) {
  ARROW_ASSIGN_OR_RAISE(auto copy, arrow::Buffer(BytesOf(bytes)).CopySlice(0, std::ssize(bytes)));
  return Open(std::move(copy), owner, std::move(name));
}

Status Run::Verify() const {
  for (size_t block = 0; block < block_checked_.size(); ++block) {
    const char* contents = nullptr;
    ARROW_RETURN_NOT_OK(
        OpenBlock(block, std::min(kBlockEntries, entries_ - block % key_blocks_ * kBlockEntries), contents));
  }
  return CheckFilter();
}

Status Run::VerifyFilter() const {
  if (Crc32(BytesOf(filter_)) != filter_crc_)
    return Corrupt("{} is damaged: its filter does not match its checksum", name_);
  filter_checked_.store(true, std::memory_order_relaxed);
  return Status::OK();
}

Status Run::VerifyBlock(size_t block, size_t count) const {
  const std::string_view bytes(blocks_ + block_offsets_[block], block_offsets_[block + 1] - block_offsets_[block]);
  if (!IsSoundBlock(bytes, count, block < key_blocks_)) {
    return Corrupt("{} is damaged: block {} does not match its checksum", name_, block);
  }
  block_checked_[block].store(true, std::memory_order_relaxed);
  return Status::OK();
}

size_t Run::bytes() const { return file_->size(); }

size_t Run::SearchBlocks(Key key, size_t from) const {
  // The last block that starts below the key: an equal key may end it, where another engine wrote duplicates.
  // Keys of a batch are near each other, so the search gallops before it halves.
  const size_t blocks = key_blocks_;
  const auto below = [&](size_t block) {
    const uint64_t head = fences_.heads[block];
    return head == key.head ? fences_[block].tail < key.tail : head < key.head;
  };
  size_t count = from == 0 ? blocks : 16;
  for (; from + count < blocks && below(from + count); count *= 4) from += count;
  for (count = std::min(count, blocks - from); count > 1; count -= count / 2) {
    from += below(from + count / 2) ? count / 2 : 0;
  }
  return from;
}

Status RunCursor::CopyOrder(uint64_t& head, std::string* tail) const {
  const size_t block = run_->key_blocks_ + number_;
  if (block >= run_->block_checked_.size()) return Corrupt("{} has no order values", run_->name_);
  const char* contents = nullptr;
  ARROW_RETURN_NOT_OK(run_->OpenBlock(block, count_, contents));
  const PackedKeys orders(contents, count_);
  head = orders.Head(place_);
  if (tail != nullptr) orders.CopyTail(place_, *tail);
  return Status::OK();
}

Status ReadEntries(const Run& run, OwnedEntries& out) {
  OwnedKey key;
  RunCursor cursor(run);
  ARROW_RETURN_NOT_OK(cursor.Seek({}));
  while (!cursor.done()) {
    cursor.CopyKey(key);
    out.keys.push_back(key.view());
    out.payloads.push_back(cursor.payload());
    if (run.has_orders()) {
      ARROW_RETURN_NOT_OK(cursor.CopyOrder(key.head, &key.tail));
      out.orders.push_back(key.view());
    }
    ARROW_RETURN_NOT_OK(cursor.Next());
  }
  return Status::OK();
}

}  // namespace lechwe
