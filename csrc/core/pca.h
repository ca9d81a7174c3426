#pragma once

#include "core/backend.h"
#include "core/eigen.h"

namespace pyforensics {

struct Spread {
  std::vector<double> mean, covariance;
};

Spread spread(Backend& backend, Rows rows);

// Writes (axes.size() / dims, rows.count): each row less `centre`, along each axis.
void project(Backend& backend, Rows rows, const std::vector<double>& centre, const std::vector<double>& axes,
             float* out);

// Writes (dims, rows.count): the rows along the leading principal axes of rows[fit_on], scaled to unit variance.
// An axis without variance gives zeros. Returns each axis's standard deviation.
std::vector<double> whiten(Backend& backend, const EigenSolver& solve, Rows rows, const std::vector<int32_t>& fit_on,
                           int dims, float* out);

}  // namespace pyforensics
