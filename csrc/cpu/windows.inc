// Window means, run histograms and bilinear resampling.

PF_INLINE float window_weight(Field field, Span down, Span across) {
  float sum = 0;
  for (int y = down.begin; y < down.end; ++y) {
    for (int x = across.begin; x < across.end; ++x) sum += field.weights[size_t(y) * field.columns + x];
  }
  return sum;
}

void window_row(Field field, Windows windows, int row, bool root, float* means, float* weights) {
  constexpr int kTogether = 4;  // independent sums hide the adder's latency
  const Span down = window_span(windows.down, row, field.rows);
  for (int column = 0; column < windows.across.count; ++column) {
    const Span across = window_span(windows.across, column, field.columns);
    const size_t window = size_t(row) * windows.across.count + column;
    const float weight = window_weight(field, down, across), scale = weight > 0 ? 1 / weight : 0;
    weights[window] = weight / window_area(windows);
    for (int first = 0; first < field.channels; first += kTogether * kLanes) {
      V sums[kTogether] = {};
      const int left = field.channels - first;
      for (int y = down.begin; y < down.end; ++y) {
        for (int x = across.begin; x < across.end; ++x) {
          const size_t at = size_t(y) * field.columns + x;
          PF_UNROLL
          for (int i = 0; i < kTogether; ++i) {
            if (i * kLanes >= left) break;
            sums[i] +=
                field.weights[at] * load(field.values + at * field.channels + first + i * kLanes, left - i * kLanes);
          }
        }
      }
      PF_UNROLL
      for (int i = 0; i < kTogether; ++i) {
        if (i * kLanes >= left) break;
        const V mean = sums[i] * scale;
        store(means + window * field.channels + first + i * kLanes, root ? vsqrt(mean) : mean, left - i * kLanes);
      }
    }
  }
}

// A block's levels as eight rows of eight bytes, so that one word holds a row.
PF_INLINE void read_levels(Field blocks, int row, int column, Levels levels, uint64_t* rows) {
  const float* values = blocks.values + (size_t(row) * blocks.columns + column) * kBlockPixels;
  uint8_t bytes[kBlockPixels];
  for (int i = 0; i < kBlockPixels; ++i) bytes[i] = uint8_t(level_of(values[i], levels));
  __builtin_memcpy(rows, bytes, sizeof bytes);
}

// A run belongs to the block that it starts in. At the field's far edges it wraps round within that block.
void cooccurrence_row(Field blocks, Levels levels, Windows windows, int row, float* histograms, float* weights) {
  const Span down = window_span(windows.down, row, blocks.rows);
  for (int column = 0; column < windows.across.count; ++column) {
    const Span across = window_span(windows.across, column, blocks.columns);
    int32_t counts[2 * kRunBins] = {}, used = 0;
    for (int y = down.begin; y < down.end; ++y) {
      for (int x = across.begin; x < across.end; ++x) {
        if (!(blocks.weights[size_t(y) * blocks.columns + x] > 0)) continue;
        ++used;
        uint64_t own[2 * kBlock], right[kBlock];
        read_levels(blocks, y, x, levels, own);
        read_levels(blocks, least(y + 1, blocks.rows - 1), x, levels, own + kBlock);
        read_levels(blocks, y, least(x + 1, blocks.columns - 1), levels, right);
        for (int line = 0; line < kBlock; ++line) {
          uint64_t along = own[line], below = own[line];
          for (int i = 1; i < 4; ++i) {
            along = along << 2 | own[line] >> 8 * i | right[line] << (64 - 8 * i);
            below = below << 2 | own[line + i];
          }
          PF_UNROLL
          for (int i = 0; i < kBlock; ++i) ++counts[along >> 8 * i & 255], ++counts[kRunBins + (below >> 8 * i & 255)];
        }
      }
    }
    const size_t window = size_t(row) * windows.across.count + column;
    const float scale = used ? 1 / (float(used) * kBlockPixels) : 0;
    for (int bin = 0; bin < 2 * kRunBins; ++bin) histograms[window * 2 * kRunBins + bin] = float(counts[bin]) * scale;
    weights[window] = float(used) / window_area(windows);
  }
}

void resample_rows(Resampling job, int begin, int end) {
  constexpr int kStrip = 2048;
  for (int left = 0; left < job.across.count; left += kStrip) {
    const int count = least(kStrip, job.across.count - left);
    Tap taps[kStrip];
    for (int x = 0; x < count; ++x) taps[x] = tap_at(job.across, left + x, job.columns);
    float lines[2][kStrip];  // source rows, already widened; neighbours differ in parity
    int held[2] = {-1, -1};
    const auto line = [&](int row) {
      float* widened = lines[row % 2];
      if (held[row % 2] == row) return widened;
      const float* source = job.values + size_t(held[row % 2] = row) * job.columns;
      for (int x = 0; x < count; ++x) {
        widened[x] = blend(source[taps[x].low], source[taps[x].high], taps[x].share);
      }
      return widened;
    };
    for (int y = begin; y < end; ++y) {
      const Tap tap = tap_at(job.down, y, job.rows);
      const float *low = line(tap.low), *high = line(tap.high);
      const size_t at = size_t(y) * job.across.count + left;
      if (job.out) {
        for (int x = 0; x < count; ++x) job.out[at + x] = blend(low[x], high[x], tap.share);
      } else {
        uint8_t* __restrict over = job.over + at;
        for (int x = 0; x < count; ++x) over[x] = blend(low[x], high[x], tap.share) > 0.5f;
      }
    }
  }
}
