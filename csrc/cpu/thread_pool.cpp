#include "cpu/thread_pool.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

namespace pyforensics {
namespace {

struct Job {
  const std::function<void(int)>& task;
  const int count;
  std::atomic<int> next = 0, helping = 0;

  void work() {
    for (int index; (index = next++) < count;) task(index);
  }
};

class Pool {
 public:
  void run(Job& job, int helpers) {
    {
      const std::lock_guard lock(mutex_);
      for (; started_ < helpers; ++started_) std::thread([this] { serve(); }).detach();
      invitations_.insert(invitations_.end(), helpers, &job);
      ++posted_;
    }
    for (int i = 0; i < helpers; ++i) invited_.notify_one();
    job.work();
    {
      const std::lock_guard lock(mutex_);
      std::erase(invitations_, &job);
    }
    // Helpers are within one short task of the end, which is sooner than a sleeping thread could wake.
    while (job.helping > 0) std::this_thread::yield();
  }

 private:
  [[noreturn]] void serve() {
    for (;;) {
      std::unique_lock lock(mutex_);
      invited_.wait(lock, [this] { return !invitations_.empty(); });
      Job* job = invitations_.front();
      invitations_.pop_front();
      ++job->helping;
      const unsigned seen = posted_;
      lock.unlock();
      job->work();
      --job->helping;
      // In a loop of short steps, the next one comes sooner than a sleeping thread would wake.
      const auto until = std::chrono::steady_clock::now() + std::chrono::microseconds(150);
      while (posted_ == seen && std::chrono::steady_clock::now() < until) std::this_thread::yield();
    }
  }

  std::mutex mutex_;
  std::condition_variable invited_;
  std::deque<Job*> invitations_;
  std::atomic<unsigned> posted_ = 0;
  int started_ = 0;
};

// Never destroyed: its threads outlive main, and do not exist in a forked child.
Pool* pool = (pthread_atfork(nullptr, nullptr, [] { pool = new Pool; }), new Pool);

}  // namespace

void parallel_for(int threads, int count, const std::function<void(int)>& task) {
  Job job{task, count};
  const int helpers = std::min(threads, count) - 1;
  helpers > 0 ? pool->run(job, helpers) : job.work();
}

}  // namespace pyforensics
