// The types that a platform has, for a library that brings none. One that is missing leaves its cells not offered.
template <class Real> using Complex = Pair<Real>;
#if defined(__HIP__)
#include <hip/hip_fp16.h>
using Half = __half;
#if __has_include(<hip/hip_bf16.h>)
#include <hip/hip_bf16.h>
using BFloat = __hip_bfloat16;
#else
#include <hip/hip_bfloat16.h>
using BFloat = hip_bfloat16;
#endif
#elif defined(__CUDACC__)
#if __has_include(<cuda_fp16.h>)
#include <cuda_bf16.h>
#include <cuda_fp16.h>
using Half = __half;
using BFloat = __nv_bfloat16;
#endif
#else
#ifdef __FLT16_MAX__
#define Half _Float16
#endif
#define BFloat __bf16
#endif
