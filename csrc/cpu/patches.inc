// From the uint8 image to a patch's spectrum. Each lane holds one row or column, so butterflies are plain arithmetic.

constexpr int kHalfPatch = kPatch / 2;

void fft(Complex* x) {
  for (int i = 0; i < 32; ++i) radix4(x + i, 32, i);
  for (Complex* quarter = x; quarter < x + kPatch; quarter += 32) {
    PF_UNROLL
    for (int i = 0; i < 8; ++i) radix4(quarter + i, 8, 4 * i);
    for (int i = 0; i < 32; i += 8) radix8(quarter + i);
  }
}

using PatchWords = int32_t[kPatch / kLanes][kPatch][kLanes];  // groups of rows, with the rows in the lanes
using HalfSpectra = Complex[kHalfPatch / kLanes][kPatch];     // groups of frequencies across, in the lanes

template <PatchInput kInput, int kPlane>
void transform_rows(const PatchWords& words, float mean, HalfSpectra& spectra) {
  for (int top = 0; top < kPatch; top += 2 * kLanes) {
    const auto sample = [&](int row, int x) {
      const Rgb pixel = unpack(words[row / kLanes][x]);
      const V value = patch_plane(pixel.red, pixel.green, pixel.blue, kPlane, kInput);
      return kInput == PatchInput::kLogPower ? (value - mean) * kFft.window[x] * load(kFft.window + row) : value;
    };
    Complex line[kPatch];
    for (int x = 0; x < kPatch; ++x) line[x] = {sample(top, x), sample(top + kLanes, x)};
    fft(line);
    for (int group = 0; group < kHalfPatch / kLanes; ++group) {
      V parts[4][kLanes];
      PF_UNROLL
      for (int i = 0; i < kLanes; ++i) {
        const auto [upper, lower] = untangle(line, group * kLanes + i);
        parts[0][i] = upper.real, parts[1][i] = upper.imaginary, parts[2][i] = lower.real, parts[3][i] = lower.imaginary;
      }
      if (group == 0) {  // frequencies 0 and 64 are both real, so they share a column
        parts[1][0] = line[slot_of(kHalfPatch)].real;
        parts[3][0] = line[slot_of(kHalfPatch)].imaginary;
      }
      for (V* part : parts) transpose(part);
      PF_UNROLL
      for (int i = 0; i < kLanes; ++i) {
        spectra[group][top + i] = {parts[0][i], parts[1][i]};
        spectra[group][top + kLanes + i] = {parts[2][i], parts[3][i]};
      }
    }
  }
}

template <PatchInput kInput>
void transform_columns(HalfSpectra& spectra, float* out) {
  for (int group = 0; group < kHalfPatch / kLanes; ++group) {
    fft(spectra[group]);
    for (int k = 0; k < kPatch; ++k) {
      const Complex& bin = spectra[group][slot_of(k)];
      store(out + k * kHalfSpectrum + group * kLanes, spectrum_value(bin.real, bin.imaginary, kInput));
    }
  }
  constexpr int kPacked = 2 * kHalfSpectrum;  // the shared column's two halves, interleaved
  float real[kPacked + kLanes] = {}, imaginary[kPacked + kLanes] = {};
  for (int k = 0; k <= kHalfPatch; ++k) {
    const auto [first, last] = untangle(spectra[0], k);
    real[2 * k] = first.real[0], imaginary[2 * k] = first.imaginary[0];
    real[2 * k + 1] = last.real[0], imaginary[2 * k + 1] = last.imaginary[0];
  }
  for (int i = 0; i < kPacked; i += kLanes) store(real + i, spectrum_value(load(real + i), load(imaginary + i), kInput));
  for (int k = 0; k <= kHalfPatch; ++k) {
    float *row = out + k * kHalfSpectrum, *mirrored = out + (kPatch - k) % kPatch * kHalfSpectrum;
    row[0] = mirrored[0] = real[2 * k];
    row[kHalfPatch] = mirrored[kHalfPatch] = real[2 * k + 1];
  }
}

template <PatchInput kInput>
void patch_spectra(Image image, Position patch, float* out) {
  alignas(V) PatchWords words;
  for (int y = 0; y < kPatch; ++y) {
    spread_pixels(pixel_at(image, patch.top + y, patch.left), kPatch, &words[y / kLanes][0][y % kLanes], kLanes);
  }
  Rgb sum{};  // exact: whole numbers under 2^24
  for (const auto& group : words) {
    for (const int32_t* column : group) {
      const Rgb pixel = unpack(column);
      sum = {sum.red + pixel.red, sum.green + pixel.green, sum.blue + pixel.blue};
    }
  }
  const auto average = [](V lanes) { return splat(total(lanes) / (kPatch * kPatch)); };
  const Colour mean = opponent_colour(average(sum.red), average(sum.green), average(sum.blue));

  HalfSpectra spectra;
  transform_rows<kInput, 0>(words, mean.planes[0][0], spectra);
  transform_columns<kInput>(spectra, out);
  transform_rows<kInput, 1>(words, mean.planes[1][0], spectra);
  transform_columns<kInput>(spectra, out + kPatch * kHalfSpectrum);
  transform_rows<kInput, 2>(words, mean.planes[2][0], spectra);
  transform_columns<kInput>(spectra, out + 2 * kPatch * kHalfSpectrum);
}

void patch_input(Image image, Position patch, PatchInput input, float* out) {
  if (input == PatchInput::kLogPower) return patch_spectra<PatchInput::kLogPower>(image, patch, out);
  if (input == PatchInput::kRealPart) return patch_spectra<PatchInput::kRealPart>(image, patch, out);
  for (int y = 0; y < kPatch; ++y) {
    const uint8_t* row = pixel_at(image, patch.top + y, patch.left);
    for (int plane = 0; plane < 3; ++plane) {
      for (int x = 0; x < kPatch; ++x) out[(plane * kPatch + y) * kPatch + x] = row[3 * x + plane] * (1.f / 255);
    }
  }
}
