// Lets Ctrl-C stop the engine, and carries Python's exceptions round it.
#pragma once

#include <arrow/type_fwd.h>

#include <chrono>
#include <exception>
#include <memory>
#include <utility>

#include "base/stop.h"
#include "errors.h"

namespace lechwe::python {

// Taking the GIL can mean a wait of 5 ms, so signals are not looked for at every chance.
class SignalTimer {
 public:
  bool IsDue();

 private:
  std::chrono::steady_clock::time_point last_ = std::chrono::steady_clock::now();
};

// Lives for one call into the engine, which runs without the GIL.
class Interruption {
 public:
  // Runs Python's signal handlers now and then. False once one has raised, as on Ctrl-C. Call it without the GIL.
  bool KeepGoing();

  // Call it in a catch block, and fail with what it gives.
  Status Catch();

  // Takes a Status or a Result. Prefers the exception that stopped the engine to the engine's report of it. Needs the
  // GIL.
  template <typename Outcome>
  auto Finish(Outcome&& outcome) const {
    if (exception_) std::rethrow_exception(exception_);
    return OrRaise(std::forward<Outcome>(outcome));
  }

  // Does the work without the GIL, with KeepGoing behind the engine's CheckStop, and finishes.
  template <typename Work>
  auto Run(const Work& work) {
    const StopScope scope([this] { return KeepGoing(); });
    return Finish(WithoutGil(work));
  }

 private:
  SignalTimer timer_;
  std::exception_ptr exception_;
};

// Runs Python's signal handlers where another library may be the caller, with or without the GIL. No exception can pass
// through that, so what a handler raises is left for the interpreter to raise when it next runs.
bool SignalRaised();

// For another library to read. It fails once SignalRaised.
std::shared_ptr<arrow::RecordBatchReader> StoppedBySignals(std::shared_ptr<arrow::RecordBatchReader> reader);

}  // namespace lechwe::python
