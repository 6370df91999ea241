#include "interruption.h"

#include <arrow/record_batch.h>
#include <unistd.h>

namespace lechwe::python {
namespace {

constexpr std::chrono::milliseconds kSignalInterval{100};

class StoppableReader final : public arrow::RecordBatchReader {
 public:
  explicit StoppableReader(std::shared_ptr<arrow::RecordBatchReader> reader) : reader_(std::move(reader)) {}

  std::shared_ptr<arrow::Schema> schema() const override { return reader_->schema(); }

  Status ReadNext(std::shared_ptr<arrow::RecordBatch>* batch) override {
    const StopScope scope([this] { return !timer_.IsDue() || !SignalRaised(); });
    ARROW_RETURN_NOT_OK(CheckStop());
    return reader_->ReadNext(batch);
  }

  Status Close() override { return reader_->Close(); }

 private:
  std::shared_ptr<arrow::RecordBatchReader> reader_;
  SignalTimer timer_;
};

}  // namespace

bool SignalTimer::IsDue() {
  const auto now = std::chrono::steady_clock::now();
  if (now - last_ < kSignalInterval) return false;
  last_ = now;
  return true;
}

bool Interruption::KeepGoing() {
  if (exception_) return false;
  if (!timer_.IsDue()) return true;
  const GilHeld gil;
  if (PyErr_CheckSignals() != 0) exception_ = std::make_exception_ptr(nb::python_error());
  return !exception_;
}

Status Interruption::Catch() {
  exception_ = std::current_exception();
  return Error(ErrorKind::kCancelled, "the caller raised an exception");
}

bool SignalRaised() {
  const GilHeld retaken;                   // This also stops a daemon thread at exit.
  if (gettid() != getpid()) return false;  // Only the main thread has handlers.
  const nb::gil_scoped_acquire gil;
  if (PyErr_CheckSignals() == 0) return false;
  const auto raise = [](void* exception) {
    std::unique_ptr<nb::python_error>(static_cast<nb::python_error*>(exception))->restore();
    return -1;
  };
  Py_AddPendingCall(raise, new nb::python_error());
  return true;
}

std::shared_ptr<arrow::RecordBatchReader> StoppedBySignals(std::shared_ptr<arrow::RecordBatchReader> reader) {
  return std::make_shared<StoppableReader>(std::move(reader));
}

}  // namespace lechwe::python
