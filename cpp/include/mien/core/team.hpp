#pragma once

#include <atomic>
#include <chrono>
#include <functional>

#include "mien/core/threads.hpp"

namespace mien {

/// Threads that stay awake between loops, for work whose loops can be shorter than a thread's start.
/// The leader takes tasks too and only waits for those under way, so a busy machine cannot stall it for long.
class Team {
 public:
  /// Calls `lead(team)` on this thread, with up to `threads` - 1 helpers standing by.
  template <class Lead>
  static void gather(int threads, const Lead& lead) {
    Team team;
    team.size_ = std::max(threads, 1);
    if (threads <= 1) return void(lead(team));
    const std::thread::id leader = std::this_thread::get_id();
    share_tasks(threads, threads, [&](TaskQueue&) {
      if (std::this_thread::get_id() != leader) return team.help();
      const Dismissal dismissal{team};
      lead(team);
    });
  }

  /// Calls task(0) to task(count - 1), in any order. Tasks must not throw.
  void for_each(size_t count, const std::function<void(size_t)>& task) {
    task_ = &task;
    unfinished_.store(static_cast<int64_t>(count), std::memory_order_relaxed);
    unclaimed_.store(static_cast<int64_t>(count), std::memory_order_release);
    while (unfinished_.load(std::memory_order_acquire) > 0) {
      if (!run_one()) std::this_thread::yield();
    }
  }

  /// As share_tasks, on this team's threads.
  template <class Work>
  void share(size_t count, const Work& work) {
    SharedWork shared(count);
    for_each(std::min<size_t>(count, size_), [&](size_t) { shared.join_in(work); });
    shared.rethrow_failure();
  }

 private:
  static constexpr int kYieldsBeforeSleep = 2000;

  /// Sends the helpers home when the leader returns or throws.
  struct Dismissal {
    Team& team;
    ~Dismissal() { team.dismissed_ = true; }
  };

  bool run_one() {
    int64_t left = unclaimed_.load(std::memory_order_relaxed);
    while (left > 0 && !unclaimed_.compare_exchange_weak(left, left - 1, std::memory_order_acquire)) {
    }
    if (left <= 0) return false;
    (*task_)(static_cast<size_t>(left - 1));
    unfinished_.fetch_sub(1, std::memory_order_release);
    return true;
  }

  void help() {
    for (int idle = 0; !dismissed_; idle = run_one() ? 0 : idle + 1) {
      if (idle > kYieldsBeforeSleep) {
        std::this_thread::sleep_for(std::chrono::microseconds(100));
      } else if (idle) {
        std::this_thread::yield();
      }
    }
  }

  int size_ = 1;
  const std::function<void(size_t)>* task_ = nullptr;
  std::atomic<int64_t> unclaimed_{0}, unfinished_{0};
  std::atomic<bool> dismissed_{false};
};

}  // namespace mien
