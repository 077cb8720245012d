#pragma once

#include <algorithm>
#include <atomic>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

namespace mien {

/// Hands out the numbers below `count`, each once.
class TaskQueue {
 public:
  explicit TaskQueue(size_t count) : count_(count) {}

  bool take(size_t& task) {
    task = next_.fetch_add(1, std::memory_order_relaxed);
    return task < count_;
  }
  void cancel() { next_.store(count_, std::memory_order_relaxed); }

 private:
  const size_t count_;
  std::atomic<size_t> next_{0};
};

/// A queue that several threads work on. The first exception cancels the tasks that are left.
class SharedWork {
 public:
  explicit SharedWork(size_t count) : queue_(count) {}

  template <class Work>
  void join_in(const Work& work) noexcept {
    try {
      work(queue_);
    } catch (...) {
      queue_.cancel();
      const std::lock_guard<std::mutex> lock(failure_lock_);
      if (!failure_) failure_ = std::current_exception();
    }
  }

  /// Call this once every thread has returned from `join_in`.
  void rethrow_failure() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  TaskQueue queue_;
  std::exception_ptr failure_;
  std::mutex failure_lock_;
};

/// Calls `work(queue)` on up to `threads` threads, this one included, and rethrows the first exception.
/// Threads last for one call: there is no pool to break in a forked process or to share between callers.
template <class Work>
void share_tasks(size_t count, int threads, const Work& work) {
  SharedWork shared(count);
  const auto guarded = [&] { shared.join_in(work); };
  std::vector<std::thread> helpers;
  const size_t wanted = std::min<size_t>(count, std::max(threads, 1));
  helpers.reserve(wanted);
  try {
    while (helpers.size() + 1 < wanted) helpers.emplace_back(guarded);
  } catch (const std::system_error&) {
    // The threads that did start take all the tasks.
  }
  guarded();
  for (std::thread& helper : helpers) helper.join();
  shared.rethrow_failure();
}

template <class Task>
void parallel_for(size_t count, int threads, const Task& task) {
  share_tasks(count, threads, [&](TaskQueue& queue) {
    for (size_t index; queue.take(index);) task(index);
  });
}

/// As many of `threads` as have at least `worthwhile` units of `work` each, since starting one takes time.
inline int threads_for(double work, double worthwhile, int threads) {
  return static_cast<int>(std::max(1.0, std::min<double>(threads, work / worthwhile)));
}

}  // namespace mien
