// One instruction set's kernels. Each does one piece of a primitive, on the calling thread.
#pragma once

#include "core/types.h"

namespace pyforensics {

constexpr int kPointsAPiece = 32;

struct Kernels {
  const char* name;
  void (*patch_input)(Image, Position, PatchInput, float* out);
  void (*block_row)(Image, BlockRange, int row, BlockInput, BlockOutput);
  void (*comb_sums)(Image, const Position* sites, int count, Position phase, float* out);
  void (*cell_row)(Image, int cell, int row, float* out);
  void (*window_row)(Field, Windows, int row, bool root, float* means, float* weights);
  void (*cooccurrence_row)(Field, Levels, Windows, int row, float* histograms, float* weights);
  void (*resample_rows)(Resampling, int begin, int end);
  void (*normalise_rows)(Rows, float* out);
  void (*add_moments)(Rows, int begin, int end, float* sums, int stride);
  // These three do the kPointsAPiece points from `first`.
  void (*project)(Rows, int first, const float* centre, Rows axes, float* out);
  void (*distance_digits)(Points, int first, DigitQuery, uint32_t* counts);
  void (*ball_means)(Points queries, int first, Points, float squared_radius, float* moved, float* counts);
  void (*mixture_sums)(Points, const Mixture&, MixtureSums&);
  void (*log_densities)(Points, const Mixture&, float* out);
};

namespace baseline {
extern const Kernels kKernels;
}
namespace avx2 {
extern const Kernels kKernels;
}
namespace avx512 {
extern const Kernels kKernels;
}

}  // namespace pyforensics
