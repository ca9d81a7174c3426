#pragma once

#include "core/backend.h"

namespace pyforensics {

// The instruction sets that this processor runs, the fastest first.
std::vector<std::string> cpu_kernel_names();

// An empty `kernels` takes the fastest.
std::shared_ptr<Backend> make_cpu_backend(int threads, const std::string& kernels);

}  // namespace pyforensics
