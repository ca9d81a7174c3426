#pragma once

#include <functional>
#include <vector>

namespace pyforensics {

struct Eigensystem {
  std::vector<double> values;   // ascending
  std::vector<double> vectors;  // one a column
};
using EigenSolver = std::function<Eigensystem(const std::vector<double>& symmetric, int dims)>;

// For small matrices. LAPACK is no faster on them, and after each call OpenBLAS's idle threads spin on the cores that
// our kernels need next.
constexpr int kSmallMatrix = 64;
Eigensystem solve_small(std::vector<double> symmetric, int dims);

}  // namespace pyforensics
