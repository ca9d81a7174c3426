// Enough of CUDA to run the real back end, launches and kernels included, under a host compiler and its sanitizers.
// Each thread of a block is a thread; blocks run one after another, so `static` serves as shared memory.
#pragma once

#include <math.h>
#include <pthread.h>

#include <atomic>
#include <bit>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <thread>
#include <vector>

#define __global__ static
#define __device__
#define __forceinline__ inline
#define __shared__ static

struct dim3 {
  unsigned x;
  constexpr dim3(unsigned x = 1) : x(x) {}
};

inline thread_local dim3 threadIdx, blockIdx, blockDim;
inline pthread_barrier_t shim_barrier;
inline std::mutex shim_stream;  // work on one stream never overlaps

inline void __syncthreads() { pthread_barrier_wait(&shim_barrier); }
inline unsigned __float_as_uint(float value) { return std::bit_cast<unsigned>(value); }

template <typename T>
T atomicAdd(T* target, T value) {
  return std::atomic_ref(*target).fetch_add(value, std::memory_order_relaxed);
}

enum cudaError_t { cudaSuccess, cudaErrorMemoryAllocation, cudaErrorInvalidConfiguration };
enum cudaMemcpyKind { cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost, cudaMemcpyDeviceToDevice };
enum { cudaMemAllocationTypePinned, cudaMemLocationTypeDevice, cudaMemPoolAttrReleaseThreshold, cudaStreamNonBlocking };
using cudaStream_t = void*;
using cudaMemPool_t = void*;

struct cudaDeviceProp {
  const char* name;
  int major, minor;
};

struct cudaMemPoolProps {
  int allocType;
  struct {
    int type, id;
  } location;
};

struct cudaLaunchConfig_t {
  dim3 gridDim, blockDim;
  cudaStream_t stream;
};

inline const char* cudaGetErrorString(cudaError_t error) {
  return error == cudaErrorMemoryAllocation ? "out of memory" : "invalid configuration";
}
inline cudaError_t cudaGetLastError() { return cudaSuccess; }
inline cudaError_t cudaGetDeviceCount(int* count) { return *count = 1, cudaSuccess; }
inline cudaError_t cudaGetDevice(int* index) { return *index = 0, cudaSuccess; }
inline cudaError_t cudaSetDevice(int) { return cudaSuccess; }
inline cudaError_t cudaGetDeviceProperties(cudaDeviceProp* found, int) { return *found = {"shim", 7, 5}, cudaSuccess; }
inline cudaError_t cudaMemPoolCreate(cudaMemPool_t*, const cudaMemPoolProps*) { return cudaSuccess; }
inline cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t, int, void*) { return cudaSuccess; }
inline cudaError_t cudaMemPoolDestroy(cudaMemPool_t) { return cudaSuccess; }
inline cudaError_t cudaStreamCreateWithFlags(cudaStream_t*, int) { return cudaSuccess; }
inline cudaError_t cudaStreamSynchronize(cudaStream_t) { return cudaSuccess; }
inline cudaError_t cudaStreamDestroy(cudaStream_t) { return cudaSuccess; }
inline cudaError_t cudaFreeAsync(void* memory, cudaStream_t) { return std::free(memory), cudaSuccess; }

// New memory reads as NaN, so that a kernel which leaves an output unwritten fails its test.
inline cudaError_t cudaMallocFromPoolAsync(void** memory, size_t bytes, cudaMemPool_t, cudaStream_t) {
  if (!(*memory = std::malloc(bytes))) return cudaErrorMemoryAllocation;
  return std::memset(*memory, 0xff, bytes), cudaSuccess;
}

inline cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind, cudaStream_t) {
  return std::memcpy(to, from, bytes), cudaSuccess;
}

template <typename... Parameters, typename... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Parameters...),
                               Arguments... arguments) {
  if (!config->gridDim.x || !config->blockDim.x || config->blockDim.x > 1024) return cudaErrorInvalidConfiguration;
  const std::lock_guard lock(shim_stream);
  pthread_barrier_init(&shim_barrier, nullptr, config->blockDim.x);
  {
    std::vector<std::jthread> threads;
    for (unsigned index = 0; index < config->blockDim.x; ++index) {
      threads.emplace_back([&, index] {
        threadIdx = index, blockDim = config->blockDim;
        for (blockIdx = 0; blockIdx.x < config->gridDim.x; ++blockIdx.x) {
          kernel(arguments...);
          __syncthreads();
        }
      });
    }
  }
  pthread_barrier_destroy(&shim_barrier);
  return cudaSuccess;
}
