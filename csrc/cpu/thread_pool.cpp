#include "cpu/thread_pool.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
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
      lock.unlock();
      job->work();
      --job->helping;
    }
  }

  std::mutex mutex_;
  std::condition_variable invited_;
  std::deque<Job*> invitations_;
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
