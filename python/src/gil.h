// Letting go of the GIL and taking it back. Python ends a daemon thread that asks for the GIL at exit by unwinding it,
// which would abort the process in the middle of C++. Here such a thread sleeps instead, until the process ends.
#pragma once

#include <Python.h>
#include <cxxabi.h>
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <thread>
#include <utility>

namespace lechwe::python {

// Set while this thread has let go.
inline thread_local PyThreadState* released_thread = nullptr;

// How many threads have let go, and so may be at work in the engine.
inline std::atomic<int> released_threads{0};

inline PyThreadState* LetGoOfGil() {
  ++released_threads;
  return PyEval_SaveThread();
}

inline void RetakeGil() {
  --released_threads;
  try {
    PyEval_RestoreThread(std::exchange(released_thread, nullptr));
  } catch (const abi::__forced_unwind&) {
    while (true) pause();
  }
}

// A daemon thread must be out of the engine, or asleep as above, before the libraries are torn down. The wait has an
// end because one thread may be waiting for a table's lock that a sleeping one holds.
inline void AwaitDaemonThreadsAtExit() {
  pthread_atfork(nullptr, nullptr, [] { released_threads = 0; });
  Py_AtExit([] {
    const auto end = std::chrono::steady_clock::now() + std::chrono::seconds(5);
    while (released_threads > 0 && std::chrono::steady_clock::now() < end) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  });
}

// Requires the GIL.
class GilReleased {
 public:
  GilReleased() : outer_(std::exchange(released_thread, LetGoOfGil())) {}
  GilReleased(const GilReleased&) = delete;
  GilReleased& operator=(const GilReleased&) = delete;
  ~GilReleased() {
    RetakeGil();
    released_thread = outer_;
  }

 private:
  PyThreadState* outer_;  // A stream's generator takes the GIL by itself, and may call Lechwe again.
};

// For a thread that holds the GIL, or has let go of it through GilReleased.
class GilHeld {
 public:
  GilHeld() {
    if (retaken_) RetakeGil();
  }
  GilHeld(const GilHeld&) = delete;
  GilHeld& operator=(const GilHeld&) = delete;
  ~GilHeld() {
    if (retaken_) released_thread = LetGoOfGil();
  }

 private:
  const bool retaken_ = released_thread != nullptr && _PyThreadState_UncheckedGet() != released_thread;
};

template <typename Work>
auto WithoutGil(const Work& work) {
  const GilReleased released;
  return work();
}

}  // namespace lechwe::python
