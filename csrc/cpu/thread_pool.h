#pragma once

#include <functional>

namespace pyforensics {

// Runs task(0) to task(count - 1) on at most `threads` threads, the caller's among them. Tasks must not throw.
// The helpers are shared by the whole process; callers may overlap, and a forked child gets helpers of its own.
void parallel_for(int threads, int count, const std::function<void(int)>& task);

}  // namespace pyforensics
