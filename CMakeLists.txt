cmake_minimum_required(VERSION 3.25)
project(pyforensics LANGUAGES CXX)

option(PYFORENSICS_WERROR "Treat compiler warnings as errors" OFF)
set(PYFORENSICS_CUDA AUTO CACHE STRING "AUTO (if nvcc is found), ON, OFF, or SHIM (the kernels on host threads, for tests)")
set(PYFORENSICS_GPUS "75-real;80-real;90" CACHE STRING "CUDA architectures; later GPUs compile the last one's PTX")
set(PYFORENSICS_SANITIZE "" CACHE STRING "What to pass to -fsanitize, for tests")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF) # link-time inlining could mix the instruction sets
set(CMAKE_COMPILE_WARNING_AS_ERROR ${PYFORENSICS_WERROR})
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-fno-math-errno>")
if(PYFORENSICS_SANITIZE)
  add_compile_options(-fsanitize=${PYFORENSICS_SANITIZE} -fno-sanitize-recover=all -O1 -g1)
  add_link_options(-fsanitize=${PYFORENSICS_SANITIZE})
endif()
include_directories(csrc)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
find_package(Threads REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS csrc/core/*.cpp csrc/python/*.cpp)
pybind11_add_module(_core ${sources} csrc/cpu/cpu_backend.cpp csrc/cpu/thread_pool.cpp)
target_link_libraries(_core PRIVATE Threads::Threads)

function(add_kernels name)
  add_library(kernels_${name} OBJECT csrc/cpu/kernels.cpp)
  target_compile_definitions(kernels_${name} PRIVATE PF_TARGET=${name} PF_TARGET_${name})
  target_compile_options(kernels_${name} PRIVATE -ffp-contract=fast ${ARGN})
  target_link_libraries(_core PRIVATE kernels_${name})
endfunction()

add_kernels(baseline) # NEON on Arm
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_kernels(avx2 -mavx2 -mfma)
  add_kernels(avx512 -mavx512f -mavx512dq -mavx512bw -mavx512vl -mfma)
endif()

if(PYFORENSICS_CUDA STREQUAL "AUTO")
  include(CheckLanguage)
  check_language(CUDA)
endif()
if(PYFORENSICS_CUDA STREQUAL "SHIM")
  set_source_files_properties(csrc/cuda/cuda_backend.cu PROPERTIES LANGUAGE CXX INCLUDE_DIRECTORIES
                                                                   ${PROJECT_SOURCE_DIR}/tests/cuda_shim)
  set(with_cuda TRUE)
elseif(PYFORENSICS_CUDA STREQUAL "ON" OR (PYFORENSICS_CUDA STREQUAL "AUTO" AND CMAKE_CUDA_COMPILER))
  enable_language(CUDA)
  # A static runtime loads the driver only when asked, so the module also imports where there is none.
  set_target_properties(_core PROPERTIES CUDA_STANDARD 17 CUDA_RUNTIME_LIBRARY Static CUDA_ARCHITECTURES
                                                                                      "${PYFORENSICS_GPUS}")
  set(with_cuda TRUE)
endif()
if(with_cuda)
  target_sources(_core PRIVATE csrc/cuda/cuda_backend.cu)
  target_compile_definitions(_core PRIVATE PF_CUDA)
endif()

install(TARGETS _core DESTINATION pyforensics)
