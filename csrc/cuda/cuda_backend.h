#pragma once

#include "core/backend.h"

namespace pyforensics {

// One stream and one memory pool on that GPU. It holds at most `memory_limit` bytes at once; 0 means no limit.
std::shared_ptr<Backend> make_cuda_backend(int index, size_t memory_limit);

}  // namespace pyforensics
