#include "table/read/scan.h"

#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <limits>

#include "base/stop.h"
#include "table/read/get.h"

namespace lechwe {
namespace {

class ScanReader final : public arrow::RecordBatchReader {
 public:
  ScanReader(std::shared_ptr<arrow::Schema> schema, std::unique_ptr<BatchSource> source, int64_t limit)
      : schema_(std::move(schema)), source_(std::move(source)), wanted_(limit) {}

  std::shared_ptr<arrow::Schema> schema() const override { return schema_; }

  Status ReadNext(std::shared_ptr<arrow::RecordBatch>* batch) override {
    *batch = nullptr;
    // A failure is final, so that a caller who reads on cannot take a part of the table for the whole.
    while (failure_.ok() && source_ && wanted_ > 0) {
      std::shared_ptr<arrow::RecordBatch> next;
      failure_ = CheckStop();
      if (failure_.ok()) failure_ = source_->Next(wanted_).Value(&next);
      if (!next) break;
      if (next->num_rows() == 0) continue;
      *batch = next->num_rows() > wanted_ ? next->Slice(0, wanted_) : std::move(next);
      wanted_ -= (*batch)->num_rows();
      return Status::OK();
    }
    source_.reset();
    return failure_;
  }

  Status Close() override {
    source_.reset();
    return Status::OK();
  }

 private:
  std::shared_ptr<arrow::Schema> schema_;
  std::unique_ptr<BatchSource> source_;
  int64_t wanted_;
  Status failure_;
};

}  // namespace

Result<std::shared_ptr<arrow::RecordBatchReader>> ScanRows(ViewPtr view, const ScanOptions& options) {
  const int64_t limit = options.limit.value_or(std::numeric_limits<int64_t>::max());
  if (limit < 0) return InvalidInput("a limit cannot be negative, and {} is", limit);
  const auto plan = std::make_shared<ScanPlan>(std::move(view));
  const auto& schema = plan->view->definition().schema;
  for (const std::string& name : options.columns) {
    ARROW_ASSIGN_OR_RAISE(plan->columns.emplace_back(), FindColumn(*schema, name));
  }
  if (options.columns.empty()) plan->columns = AllColumns(*schema);
  plan->schema = SelectColumns(*schema, plan->columns);
  if (!options.where.empty()) {
    ARROW_ASSIGN_OR_RAISE(plan->filter, Filter::Parse(options.where, schema, options.parameters));
  } else if (!options.parameters.positional.empty() || !options.parameters.named.empty()) {
    return InvalidInput("parameters were given, but no condition");
  }
  ARROW_ASSIGN_OR_RAISE(auto source, options.keys ? ScanKeyRange(plan, *options.keys) : ScanSegments(plan));
  return std::make_shared<ScanReader>(plan->schema, std::move(source), limit);
}

}  // namespace lechwe
