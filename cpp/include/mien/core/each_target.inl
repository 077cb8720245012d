// Compiles the file named by MIEN_KERNEL once per target, each in a namespace of its own, so that the linker
// cannot put AVX2 code on the baseline path. A kernel file includes nothing: its header does that first.

#define MIEN_VECTOR_BYTES 16
namespace mien::baseline {
#include MIEN_KERNEL
}
#undef MIEN_VECTOR_BYTES

#if MIEN_X86

#define MIEN_PRAGMA(text) _Pragma(#text)
#ifdef __clang__
#define MIEN_BEGIN_TARGET(features) \
  MIEN_PRAGMA(clang attribute push(__attribute__((target(features))), apply_to = function))
#define MIEN_END_TARGET MIEN_PRAGMA(clang attribute pop)
#else
#define MIEN_BEGIN_TARGET(features) MIEN_PRAGMA(GCC push_options) MIEN_PRAGMA(GCC target(features))
#define MIEN_END_TARGET MIEN_PRAGMA(GCC pop_options)
#endif

#define MIEN_VECTOR_BYTES 32
MIEN_BEGIN_TARGET("avx2,bmi,bmi2,popcnt")
namespace mien::avx2 {
#include MIEN_KERNEL
}
MIEN_END_TARGET
#undef MIEN_VECTOR_BYTES

#define MIEN_VECTOR_BYTES 64
MIEN_BEGIN_TARGET("avx2,bmi,bmi2,popcnt,avx512f,avx512bw,avx512dq,avx512vl,avx512vbmi,avx512vpopcntdq")
namespace mien::avx512 {
#include MIEN_KERNEL
}
MIEN_END_TARGET
#undef MIEN_VECTOR_BYTES

#endif

#undef MIEN_KERNEL
