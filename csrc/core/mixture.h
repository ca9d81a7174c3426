#pragma once

#include "core/backend.h"

namespace pyforensics {

struct MixtureOptions {
  bool uniform_outliers;  // the second component is a uniform, not a Gaussian
  int restarts, iterations;
};

struct MixtureFit {
  Mixture mixture;
  double log_likelihood;  // a point
  double share;           // of the first component
};

// EM on whitened points. Restarts are the same on every run and advance together; the likeliest is returned.
MixtureFit fit_mixture(Backend& backend, Points points, MixtureOptions options);

}  // namespace pyforensics
