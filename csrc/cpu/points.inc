// The primitives of PCA, mean-shift and EM.

void normalise_rows(Rows rows, float* out) {
  for (size_t at = 0; at < size_t(rows.count) * rows.dims; at += rows.dims)
    normalise_row(rows.data + at, rows.dims, out + at);
}

// Adds to (dims + 1, stride) sums; of y yT, at least the lower triangle. `stride` is a multiple of 16, and at least
// dims.
void add_moments(Rows rows, int begin, int end, float* sums, int stride) {
  constexpr int kHeld = 16, kTogether = 8;
  for (; begin < end; begin += kHeld) {
    const int count = least(kHeld, end - begin);
    float centred[kHeld][kMostDims + 16];
    for (int j = 0; j < rows.dims; j += kLanes) {
      const V origin = load(rows.data + j, rows.dims - j);
      V sum = load(sums + rows.dims * stride + j);
      for (int n = 0; n < count; ++n) {
        const V value = load(rows.data + size_t(begin + n) * rows.dims + j, rows.dims - j) - origin;
        store(centred[n] + j, value);
        store(centred[n] + j + kLanes, V{});
        sum += value;
      }
      store(sums + rows.dims * stride + j, sum);
    }
    for (int first = 0; first < rows.dims; first += kTogether) {
      for (int j = 0; j < least(first + kTogether, rows.dims); j += kLanes) {
        V products[kTogether] = {};
        for (int n = 0; n < count; ++n) {
          PF_UNROLL
          for (int i = 0; i < kTogether; ++i) products[i] += centred[n][first + i] * load(centred[n] + j);
        }
        for (int i = 0; i < least(kTogether, rows.dims - first); ++i) {
          float* target = sums + (first + i) * stride + j;
          store(target, load(target) + products[i]);
        }
      }
    }
  }
}

void project(Rows rows, int first, const float* centre, Rows axes, float* out) {
  constexpr int kTogether = 8;
  const int end = least(first + kPointsAPiece, rows.count);
  for (; first < end; first += kLanes) {
    V centred[kMostDims];
    for (int j = 0; j < rows.dims; j += kLanes) {
      for (int lane = 0; lane < kLanes; ++lane) {
        const float* row = rows.data + size_t(least(first + lane, end - 1)) * rows.dims;
        centred[j + lane] = load(row + j, rows.dims - j) - load(centre + j, rows.dims - j);
      }
      transpose(centred + j);
    }
    for (int axis = 0; axis < axes.count; axis += kTogether) {
      const float* directions[kTogether];
      for (int i = 0; i < kTogether; ++i)
        directions[i] = axes.data + size_t(least(axis + i, axes.count - 1)) * rows.dims;
      V sums[kTogether] = {};
      for (int j = 0; j < rows.dims; ++j) {
        PF_UNROLL
        for (int i = 0; i < kTogether; ++i) sums[i] += centred[j] * directions[i][j];
      }
      for (int i = 0; i < least(kTogether, axes.count - axis); ++i) {
        store(out + size_t(axis + i) * rows.count + first, sums[i], end - first);
      }
    }
  }
}

PF_INLINE V coordinate(Points points, int dim, int first) {
  return load(points.data + size_t(dim) * points.count + first, points.count - first);
}

// Calls `use(index, distances)` with the squared distances from the queries to kCount points from `index`, for as many
// whole groups as fit before `end`, and then one by one. Differences are taken first, so equal points give exactly 0.
template <int kCount = 8, typename Use>
PF_INLINE void for_each_distance(const V* queries, Points points, int index, int end, Use use) {
  for (; index + kCount <= end; index += kCount) {
    V distances[kCount] = {};
    for (int dim = 0; dim < points.dims; ++dim) {
      const float* others = points.data + size_t(dim) * points.count + index;
      PF_UNROLL
      for (int i = 0; i < kCount; ++i) distances[i] += (queries[dim] - others[i]) * (queries[dim] - others[i]);
    }
    use(index, distances);
  }
  if constexpr (kCount > 1) for_each_distance<1>(queries, points, index, end, use);
}

void distance_digits(Points points, int first, DigitQuery query, uint32_t* counts) {
  const int end = least(first + kPointsAPiece, points.count);
  for (; first < end; first += kLanes) {
    V queries[kMostDims];
    for (int dim = 0; dim < points.dims; ++dim) queries[dim] = coordinate(points, dim, first);
    const int lanes = least(kLanes, end - first);
    for_each_distance(queries, points, 0, first + lanes - 1, [&]<int kCount>(int index, V(&distances)[kCount]) {
      for (int i = 0; i < kCount; ++i) {
        const Ints bits = Ints(distances[i]) >> query.shift;
        const Ints wanted = bits >> kDigitBits == int32_t(query.prefix);
        if (!any(wanted)) continue;
        const Ints digits = bits & (kDigits - 1);
        for (int lane = clamp_to(index + i + 1 - first, 0, kLanes); lane < lanes; ++lane) {
          counts[digits[lane]] -= wanted[lane];
        }
      }
    });
  }
}

void ball_means(Points queries, int first, Points points, float squared_radius, float* moved, float* counts) {
  const int end = least(first + kPointsAPiece, queries.count);
  for (; first < end; first += kLanes) {
    V from[kMostDims], sums[kMostDims], members{};
    for (int dim = 0; dim < points.dims; ++dim) from[dim] = coordinate(queries, dim, first), sums[dim] = V{};
    for_each_distance(from, points, 0, points.count, [&]<int kCount>(int index, V(&distances)[kCount]) {
      V inside[kCount], found{};
      PF_UNROLL
      for (int i = 0; i < kCount; ++i) found += inside[i] = distances[i] <= squared_radius ? splat(1) : splat(0);
      members += found;
      if (!moved || !any(found > 0.f)) return;
      for (int dim = 0; dim < points.dims; ++dim) {
        const float* others = points.data + size_t(dim) * points.count + index;
        V sum = sums[dim];
        PF_UNROLL
        for (int i = 0; i < kCount; ++i) sum += inside[i] * others[i];
        sums[dim] = sum;
      }
    });
    store(counts + first, members, end - first);
    for (int dim = 0; moved && dim < points.dims; ++dim) {
      const V mean = sums[dim] / vmax(members, splat(1));
      store(moved + size_t(dim) * queries.count + first, members > 0.f ? mean : from[dim], end - first);
    }
  }
}

void mixture_sums(Points points, const Mixture& mixture, MixtureSums& sums) {
  constexpr int kFlushEvery = 2048;  // points summed in float32 before the sums move to float64
  const int dims = points.dims;
  for (int begin = 0; begin < points.count; begin += kFlushEvery) {
    V likelihood{}, weight{}, first[kMostMixtureDims], second[kMostMixtureDims * (kMostMixtureDims + 1) / 2];
    for (int i = 0; i < dims; ++i) first[i] = V{};
    for (int i = 0; i < dims * (dims + 1) / 2; ++i) second[i] = V{};
    for (int index = begin; index < least(begin + kFlushEvery, points.count); index += kLanes) {
      V point[kMostMixtureDims];
      for (int i = 0; i < dims; ++i) point[i] = coordinate(points, i, index);
      const V present = lanes_below(points.count - index);
      const Posterior found = posterior(mixture, dims, [&](int i) { return point[i]; });
      const V share = found.first * present;
      likelihood += found.log_likelihood * present;
      weight += share;
      V* product = second;
      for (int i = 0; i < dims; ++i) {
        const V weighted = share * point[i];
        first[i] += weighted;
        for (int j = 0; j <= i; ++j) *product++ += weighted * point[j];
      }
    }
    sums.log_likelihood += total(likelihood);
    sums.weight += total(weight);
    const V* product = second;
    for (int i = 0; i < dims; ++i) {
      sums.first[i] += total(first[i]);
      for (int j = 0; j <= i; ++j) sums.second[i][j] += total(*product++);
    }
  }
}

void log_densities(Points points, const Mixture& mixture, float* out) {
  for (int index = 0; index < points.count; index += kLanes) {
    for (int part = 0; part < 2; ++part) {
      const V value =
          log_density(mixture.parts[part], points.dims, [&](int i) { return coordinate(points, i, index); });
      store(out + size_t(part) * points.count + index, value, points.count - index);
    }
  }
}
