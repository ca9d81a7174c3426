// From the uint8 image to a patch's spectrum, in shared memory.
#pragma once

#include "cuda/device.cuh"

namespace pyforensics::gpu {

// A whole spectrum would not fit in 48 KB, so two blocks transform the rows, and each keeps half of the columns.
constexpr int kSpectrumThreads = 256, kRowPairs = 8, kKeptColumns = kPatch / 4;
using Line = Complex[kPatch + 1];  // the odd length spreads neighbouring lines over the memory banks

template <int kLines>
PF_INLINE void fft_lines(Line* lines) {
  __syncthreads();
  for (int t = threadIdx.x; t < kLines * 32; t += kSpectrumThreads)
    radix4(lines[t % kLines] + t / kLines, 32, t / kLines);
  __syncthreads();
  for (int t = threadIdx.x; t < kLines * 32; t += kSpectrumThreads) {
    const int quarter = t / kLines / 8, i = t / kLines % 8;
    radix4(lines[t % kLines] + 32 * quarter + i, 8, 4 * i);
  }
  __syncthreads();
  for (int t = threadIdx.x; t < kLines * 16; t += kSpectrumThreads) radix8(lines[t % kLines] + t / kLines * 8);
  __syncthreads();
}

// Six blocks a patch: three planes, two halves.
__global__ void patch_spectra(Image image, const Position* patches, PatchInput input, float* out) {
  __shared__ Line rows[kRowPairs], columns[kKeptColumns];
  __shared__ unsigned totals[3];
  const Position patch = patches[blockIdx.x / 6];
  const int plane = blockIdx.x / 2 % 3, first = blockIdx.x % 2 * kKeptColumns;
  const bool coarse = input == PatchInput::kCoarse;
  if (coarse) input = PatchInput::kLogPower;

  if (threadIdx.x < 3) totals[threadIdx.x] = 0;
  __syncthreads();
  unsigned own[3] = {};
  for (int i = threadIdx.x; i < kPatch * kPatch; i += kSpectrumThreads) {
    const uint8_t* pixel = pixel_at(image, patch.top + i / kPatch, patch.left + i % kPatch);
    for (int channel = 0; channel < 3; ++channel) own[channel] += pixel[channel];
  }
  for (int channel = 0; channel < 3; ++channel) atomicAdd(&totals[channel], own[channel]);
  __syncthreads();
  constexpr float kShare = 1.f / (kPatch * kPatch);
  const float mean = patch_plane(totals[0] * kShare, totals[1] * kShare, totals[2] * kShare, plane, input);
  const auto sample = [&](int y, int x) {
    const uint8_t* pixel = pixel_at(image, patch.top + y, patch.left + x);
    const float value = patch_plane(pixel[0], pixel[1], pixel[2], plane, input);
    return input == PatchInput::kLogPower ? (value - mean) * kFft.window[x] * kFft.window[y] : value;
  };

  for (int top = 0; top < kPatch; top += 2 * kRowPairs) {
    for (int i = threadIdx.x; i < kRowPairs * kPatch; i += kSpectrumThreads) {
      const int pair = i / kPatch, x = i % kPatch;
      rows[pair][x] = {sample(top + 2 * pair, x), sample(top + 2 * pair + 1, x)};
    }
    fft_lines<kRowPairs>(rows);
    const int pair = threadIdx.x / kKeptColumns, column = threadIdx.x % kKeptColumns;
    ComplexPair bins = untangle(rows[pair], first + column);
    if (first + column == 0) {  // frequencies 0 and 64 are both real, so they share a column
      bins.first.imaginary = rows[pair][slot_of(kPatch / 2)].real;
      bins.second.imaginary = rows[pair][slot_of(kPatch / 2)].imaginary;
    }
    columns[column][top + 2 * pair] = bins.first;
    columns[column][top + 2 * pair + 1] = bins.second;
    __syncthreads();
  }
  fft_lines<kKeptColumns>(columns);

  const auto value = [&](int k, int x) {
    Complex bin = columns[x % kKeptColumns][slot_of(k)];
    if (x % (kPatch / 2) == 0) bin = x ? untangle(columns[0], k).second : untangle(columns[0], k).first;
    return spectrum_value(bin.real, bin.imaginary, input);
  };
  const auto holds = [&](int x) { return x % (kPatch / 2) / kKeptColumns * kKeptColumns == first; };
  if (!coarse) {
    out += size_t(blockIdx.x / 2) * kPatch * kHalfSpectrum;
    for (int i = threadIdx.x; i < kPatch * kHalfSpectrum; i += kSpectrumThreads) {
      if (holds(i % kHalfSpectrum)) out[i] = value(i / kHalfSpectrum, i % kHalfSpectrum);
    }
    return;
  }
  out += size_t(blockIdx.x / 6) * kCoarseFeatures;
  const int row = threadIdx.x / (kKeptColumns / kPool), left = first + threadIdx.x % (kKeptColumns / kPool) * kPool;
  float sum = 0;
  for (int i = 0; i < kPool * kPool; ++i) sum += value(row * kPool + i / kPool, left + i % kPool);
  out[plane * kPooledBins + row * kPooledColumns + left / kPool] = sum / (kPool * kPool);
  if (const int i = threadIdx.x, x = i % kPeakColumns * kPeakSpacing; i < kPeakBins && holds(x)) {
    out[3 * kPooledBins + plane * kPeakBins + i] = value(i / kPeakColumns * kPeakSpacing, x);
  }
}

__global__ void patch_pixels(Image image, const Position* patches, size_t size, float* out) {
  const size_t index = output_index();
  if (index >= size) return;
  const Position patch = patches[index / (3 * kPatch * kPatch)];
  const int plane = index / (kPatch * kPatch) % 3, y = index / kPatch % kPatch, x = index % kPatch;
  out[index] = pixel_at(image, patch.top + y, patch.left + x)[plane] * (1.f / 255);
}

}  // namespace pyforensics::gpu
