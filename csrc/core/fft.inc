// The pieces of a 128-point FFT that all devices share, over `V` as in formulas.inc.

constexpr double sine_of_turns(double turns) {
  const double x = (turns > 0.5 ? turns - 1 : turns) * 6.283185307179586;
  double term = x, sum = x;
  for (int n = 2; n < 30; n += 2) sum += term *= -x * x / (n * (n + 1));
  return sum;
}

struct FftTables {
  float real[kPatch], imaginary[kPatch];  // exp(-2 pi i k / kPatch)
  float window[kPatch];                   // the square root of a Hann window
};

constexpr FftTables make_fft_tables() {
  FftTables tables{};
  for (int k = 0; k < kPatch; ++k) {
    tables.real[k] = float(sine_of_turns(double((k + kPatch / 4) % kPatch) / kPatch));
    tables.imaginary[k] = float(-sine_of_turns(double(k) / kPatch));
    tables.window[k] = float(sine_of_turns((k + 0.5) / (2 * kPatch)));
  }
  return tables;
}

PF_TABLE FftTables kFft = make_fft_tables();

struct Complex {
  V real, imaginary;
};

PF_INLINE Complex operator+(const Complex& a, const Complex& b) { return {a.real + b.real, a.imaginary + b.imaginary}; }
PF_INLINE Complex operator-(const Complex& a, const Complex& b) { return {a.real - b.real, a.imaginary - b.imaginary}; }

PF_INLINE Complex twiddled(const Complex& x, int k) {
  return {x.real * kFft.real[k] - x.imaginary * kFft.imaginary[k],
          x.real * kFft.imaginary[k] + x.imaginary * kFft.real[k]};
}

// One decimation-in-frequency step on x[0], x[gap], x[2 gap] and x[3 gap], with twiddle index k.
PF_INLINE void radix4(Complex* x, int gap, int k) {
  const Complex even = x[0] + x[2 * gap], even_gap = x[0] - x[2 * gap];
  const Complex odd = x[gap] + x[3 * gap], odd_gap = x[gap] - x[3 * gap];
  const Complex turned{odd_gap.imaginary, -odd_gap.real};
  x[0] = even + odd;
  x[gap] = k ? twiddled(even_gap + turned, k) : even_gap + turned;
  x[2 * gap] = k ? twiddled(even - odd, 2 * k) : even - odd;
  x[3 * gap] = k ? twiddled(even_gap - turned, 3 * k) : even_gap - turned;
}

// The last two steps, on 8 neighbours.
PF_INLINE void radix8(Complex* x) {
  radix4(x, 2, 0);
  radix4(x + 1, 2, kPatch / 8);
  PF_UNROLL
  for (int i = 0; i < 8; i += 2) {
    const Complex a = x[i], b = x[i + 1];
    x[i] = a + b;
    x[i + 1] = a - b;
  }
}

// Where those steps leave frequency k.
PF_INLINE int slot_of(int k) { return (k & 3) << 5 | (k >> 2 & 3) << 3 | (k >> 4 & 3) << 1 | (k >> 6 & 1); }

struct ComplexPair {
  Complex first, second;
};

// Frequency k of the two real signals that were transformed together, as a real and an imaginary part.
PF_INLINE ComplexPair untangle(const Complex* transformed, int k) {
  const Complex &a = transformed[slot_of(k)], &b = transformed[slot_of(kPatch - k)];
  return {{(a.real + b.real) * 0.5f, (a.imaginary - b.imaginary) * 0.5f},
          {(a.imaginary + b.imaginary) * 0.5f, (b.real - a.real) * 0.5f}};
}
