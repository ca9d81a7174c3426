#include "core/mean_shift.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <numeric>

namespace pyforensics {
namespace {

constexpr int kSweeps = 5;
constexpr double kRadiusQuantile = 0.1;
constexpr double kDroppedVariance = 1e-6;

struct DistanceAxes {
  std::vector<double> axes;
  double variance;  // along all of them
};

// Axes along which embeddings lie as far apart as the rows of Z ZT do (up to one factor): the eigenvectors of ZT Z,
// each scaled by the root of its eigenvalue. Those along which the embeddings hardly differ are left out.
DistanceAxes distance_axes(const EigenSolver& solve, const Spread& spread) {
  const int dims = int(spread.mean.size());
  std::vector<double> gram = spread.covariance;
  for (int i = 0; i < dims; ++i) {
    for (int j = 0; j < dims; ++j) gram[i * dims + j] += spread.mean[i] * spread.mean[j];
  }
  const Eigensystem eigen = solve(gram, dims);

  std::vector<double> variances(dims);
  for (int axis = 0; axis < dims; ++axis) {
    double along = 0;
    for (int i = 0; i < dims; ++i) along += eigen.vectors[i * dims + axis] * spread.mean[i];
    variances[axis] = std::max(0.0, eigen.values[axis] * (eigen.values[axis] - along * along));
  }
  const double variance = std::accumulate(variances.begin(), variances.end(), 0.0);
  double allowance = kDroppedVariance * variance;
  std::vector<double> axes;
  for (int axis = 0; axis < dims; ++axis) {
    allowance -= variances[axis];
    if (allowance >= 0 && axis + 1 < dims) continue;
    const double scale = std::sqrt(std::max(eigen.values[axis], 1e-30));
    for (int i = 0; i < dims; ++i) axes.push_back(eigen.vectors[i * dims + axis] * scale);
  }
  return {axes, variance};
}

// The squared quantile of all N x N distances, found digit by digit from histograms. Two digits fix it to 1 in 2^14.
float squared_radius(Backend& backend, Points points) {
  std::map<std::pair<int, uint32_t>, std::vector<uint64_t>> histograms;
  const auto distance_at = [&](uint64_t rank) {
    if (rank < uint64_t(points.count)) return 0.0;  // the diagonal
    rank = (rank - points.count) / 2;               // every other pair stands twice
    DigitQuery query{0, 31};
    for (int digit = 0; digit < 2; ++digit) {
      query.shift -= kDigitBits;
      auto& counts = histograms[{query.shift, query.prefix}];
      if (counts.empty()) counts = backend.distance_digits(points, query);
      uint32_t bin = 0;
      for (; bin + 1 < kDigits && rank >= counts[bin]; ++bin) rank -= counts[bin];
      query.prefix = query.prefix << kDigitBits | bin;
    }
    return std::sqrt(double(std::bit_cast<float>((query.prefix + 1) << query.shift)));
  };
  const double position = kRadiusQuantile * (double(points.count) * points.count - 1);
  const double below = distance_at(uint64_t(position)), above = distance_at(uint64_t(std::ceil(position)));
  return float(std::pow(std::lerp(below, above, position - std::floor(position)), 2));
}

std::vector<double> main_mode(Backend& backend, Points points, double variance) {
  const size_t size = size_t(points.count) * points.dims;
  // With a radius of zero, the rounding in the mean of equal points would carry it out of its own ball.
  const float radius = std::max(squared_radius(backend, points), float(kDroppedVariance * variance));
  const Buffer<float> moved(backend, 2 * size), counts(backend, points.count);
  Points queries = points;
  for (int sweep = 0; sweep < kSweeps; ++sweep) {
    float* target = moved.data() + sweep % 2 * size;
    backend.ball_means(queries, points, radius, target, counts.data());
    queries.data = target;
  }
  backend.ball_means(queries, points, radius, nullptr, counts.data());

  const auto neighbours = to_host(backend, counts.data(), points.count);
  const auto positions = to_host(backend, queries.data, size);
  const float most = *std::max_element(neighbours.begin(), neighbours.end());
  const double winners = double(std::count(neighbours.begin(), neighbours.end(), most));
  std::vector<double> mode(points.dims);
  for (int point = 0; point < points.count; ++point) {
    if (neighbours[point] != most) continue;
    for (int axis = 0; axis < points.dims; ++axis) mode[axis] += positions[axis * points.count + point] / winners;
  }
  return mode;
}

}  // namespace

void mean_shift(Backend& backend, const EigenSolver& solve, Rows embeddings, float* out) {
  const int dims = embeddings.dims;
  std::vector<int32_t> chosen(std::min(embeddings.count, kMostShiftedPoints));
  for (size_t i = 0; i < chosen.size(); ++i) chosen[i] = int32_t(i * embeddings.count / chosen.size());
  const Buffer<float> gathered(backend, chosen.size() * dims);
  backend.gather(embeddings, chosen, gathered.data());
  const Rows sample{gathered.data(), int(chosen.size()), dims};

  const Spread fitted = spread(backend, sample);
  const auto [axes, variance] = distance_axes(solve, fitted);
  const int kept = int(axes.size()) / dims;
  const Buffer<float> projected(backend, size_t(kept) * sample.count);
  project(backend, sample, fitted.mean, axes, projected.data());
  const auto mode = main_mode(backend, {projected.data(), sample.count, kept}, variance);

  std::vector<double> embedding = fitted.mean;
  for (int axis = 0; axis < kept; ++axis) {
    const double* direction = &axes[size_t(axis) * dims];
    const double scale = mode[axis] / std::inner_product(direction, direction + dims, direction, 0.0);
    for (int i = 0; i < dims; ++i) embedding[i] += scale * direction[i];
  }
  project(backend, embeddings, std::vector<double>(dims), embedding, out);
}

}  // namespace pyforensics
