// Which build of the kernels runs. See each_target.inl for how they are compiled.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <string>
#include <utility>
#include <vector>

#include "mien/core/error.hpp"
#include "mien/core/memory.hpp"

#if defined(__x86_64__)
#include <immintrin.h>
#define MIEN_X86 1
#elif defined(__aarch64__)
#include <arm_neon.h>
#define MIEN_X86 0
#else
#error "mien needs x86-64 or AArch64, and GCC or Clang"
#endif

#define MIEN_INLINE inline __attribute__((always_inline))

namespace mien {

enum class Target { baseline, avx2, avx512 };

inline const char* target_name(Target target) {
  constexpr const char* names[] = {"baseline", "avx2", "avx512"};
  return names[static_cast<int>(target)];
}

/// The targets that this processor runs, slowest first.
inline std::vector<Target> supported_targets() {
  std::vector<Target> targets{Target::baseline};
#if MIEN_X86
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("bmi2")) return targets;
  targets.push_back(Target::avx2);
  // VBMI leaves out the first AVX-512 processors, which slow their clock for wide vectors.
  if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512vbmi") &&
      __builtin_cpu_supports("avx512vpopcntdq")) {
    targets.push_back(Target::avx512);
  }
#endif
  return targets;
}

inline Target target_named(const std::string& name) {
  std::string known;
  for (Target target : supported_targets()) {
    if (name == target_name(target)) return target;
    known += message(known.empty() ? "" : ", ", target_name(target));
  }
  throw std::invalid_argument(message("MIEN_SIMD is '", name, "', but this processor runs: ", known));
}

/// The fastest supported target, or the one that the environment variable MIEN_SIMD names.
inline std::atomic<Target>& active_target() {
  static std::atomic<Target> target{[] {
    const char* forced = std::getenv("MIEN_SIMD");
    return forced && *forced ? target_named(forced) : supported_targets().back();
  }()};
  return target;
}

template <class Function>
Function for_active_target(Function baseline, Function avx2, Function avx512) {
  const Target target = active_target().load(std::memory_order_relaxed);
  return target == Target::avx512 ? avx512 : target == Target::avx2 ? avx2 : baseline;
}

}  // namespace mien

#if MIEN_X86
#define MIEN_DISPATCH(name) \
  ::mien::for_active_target(&::mien::baseline::name, &::mien::avx2::name, &::mien::avx512::name)
#else
#define MIEN_DISPATCH(name) (&::mien::baseline::name)
#endif

#define MIEN_KERNEL "mien/core/simd.inl"
#include "mien/core/each_target.inl"
