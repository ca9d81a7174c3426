// Noise and edge statistics of each cell. A tile is converted once; each lane then runs down one column of it.

constexpr int kTileColumns = 192, kTileRows = 16, kMargin = 2;
constexpr int kTileStride = kTileColumns + 16;
using Tile = float[3][kTileRows + 2 * kMargin][kTileStride];

// Pixels past the image's edge repeat the edge.
void read_tile(Image image, int top, int rows, int left, Tile& tile) {
  const int begin = left < kMargin ? kMargin - left : 0;
  const int end = least(kTileColumns + 2 * kMargin, image.width - left + kMargin);
  for (int row = 0; row < rows + 2 * kMargin; ++row) {
    int32_t words[kTileStride];
    const int y = clamp_to(top + row - kMargin, 0, image.height - 1);
    spread_pixels(pixel_at(image, y, left - kMargin + begin), end - begin, words + begin, 1);
    for (int x = 0; x < begin; ++x) words[x] = words[begin];
    for (int x = end; x < kTileStride; ++x) words[x] = words[end - 1];
    for (int x = 0; x < kTileStride; x += kLanes) {
      const Rgb pixel = unpack(words + x);
      const Colour colour = opponent_colour(pixel.red, pixel.green, pixel.blue);
      for (int plane = 0; plane < 3; ++plane) store(&tile[plane][row][x], colour.planes[plane]);
    }
  }
}

void cell_row(Image image, int cell, int row, float* out) {
  const int columns = (image.width + cell - 1) / cell, top = row * cell, height = least(cell, image.height - top);
  const size_t plane_size = size_t((image.height + cell - 1) / cell) * columns;
  out += size_t(row) * columns;
  // Finished columns are transposed so that a cell's statistics lie in the lanes, and merge in a few steps.
  constexpr int kGroups = (kCellStatistics + kLanes - 1) / kLanes;
  V open_cell[kGroups] = {}, takes_maximum[kGroups];
  for (int i = 0; i < kGroups * kLanes; ++i) takes_maximum[i / kLanes][i % kLanes] = is_maximum(i);
  int column = 0, width = 0;

  for (int left = 0; left < image.width; left += kTileColumns) {
    const int count = least(kTileColumns, image.width - left);
    V sums[kTileColumns / kLanes][kGroups * kLanes] = {};
    for (int done = 0; done < height; done += kTileRows) {
      const int rows = least(kTileRows, height - done);
      Tile tile;
      read_tile(image, top + done, rows, left, tile);
      for (int x = 0; x < count; x += kLanes) {
        for (int y = 0; y < rows; ++y) {
          const auto at = [&](int plane, int down, int across) {
            return load(&tile[plane][y + kMargin + down][x + kMargin + across]);
          };
          add_pixel_statistics(at, sums[x / kLanes]);
        }
      }
    }
    for (int x = 0; x < count; ++x) {
      for (int group = 0; group < kGroups; ++group) {
        V* part = sums[x / kLanes] + group * kLanes;
        if (x % kLanes == 0) transpose(part);
        const V added = part[x % kLanes];
        open_cell[group] = takes_maximum[group] > 0.f ? vmax(open_cell[group], added) : open_cell[group] + added;
      }
      if (++width < cell && left + x + 1 < image.width) continue;
      for (V* group = open_cell; group < open_cell + kGroups; ++group) {
        *group = takes_maximum[group - open_cell] > 0.f ? *group : *group / (float(width) * float(height));
      }
      for (int i = 0; i < kCellStatistics; ++i) out[i * plane_size + column] = open_cell[i / kLanes][i % kLanes];
      for (V& group : open_cell) group = V{};
      ++column, width = 0;
    }
  }
}
