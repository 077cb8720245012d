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

#if defined(_MSC_VER) && (!defined(__clang__) || __clang_major__ < 19)
// cl has no vector extensions, and an older clang-cl hides the intrinsics that the whole program may not use.
#error "mien needs clang-cl 19 or later in place of this compiler"
#elif defined(__x86_64__)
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

#if MIEN_X86
// Not __builtin_cpu_supports, which needs a runtime library that clang-cl does not link.
namespace x86 {

struct Registers {
  uint32_t eax, ebx, ecx, edx;
};

inline Registers cpuid(uint32_t leaf) {
  Registers out;
  asm volatile("cpuid" : "=a"(out.eax), "=b"(out.ebx), "=c"(out.ecx), "=d"(out.edx) : "a"(leaf), "c"(0));
  return out;
}

/// Which registers the operating system saves. Faults without OSXSAVE.
inline uint32_t saved_state() {
  uint32_t low;
  asm volatile("xgetbv" : "=a"(low) : "c"(0) : "edx");
  return low;
}

template <class... Bits>
bool has(uint32_t word, Bits... bits) {
  return ((word >> bits & 1) && ...);
}

inline Target fastest_target() {
  enum { kPopcnt = 23, kOsxsave = 27, kAvx = 28 };
  enum { kBmi = 3, kAvx2 = 5, kBmi2 = 8, kAvx512F = 16, kAvx512Dq = 17, kAvx512Bw = 30, kAvx512Vl = 31 };
  enum { kAvx512Vbmi = 1, kAvx512Vpopcntdq = 14 };
  enum { kXmm = 1, kYmm = 2, kMasks = 5, kZmmUpperHalves = 6, kZmm16To31 = 7 };

  if (cpuid(0).eax < 7 || !has(cpuid(1).ecx, kPopcnt, kOsxsave, kAvx)) return Target::baseline;
  const Registers features = cpuid(7);
  const uint32_t saved = saved_state();
  if (!has(saved, kXmm, kYmm) || !has(features.ebx, kBmi, kAvx2, kBmi2)) return Target::baseline;
  // VBMI leaves out the first AVX-512 processors, which slow their clock for wide vectors.
  const bool wide = has(saved, kMasks, kZmmUpperHalves, kZmm16To31) &&
                    has(features.ebx, kAvx512F, kAvx512Dq, kAvx512Bw, kAvx512Vl) &&
                    has(features.ecx, kAvx512Vbmi, kAvx512Vpopcntdq);
  return wide ? Target::avx512 : Target::avx2;
}

}  // namespace x86
#endif

/// The targets that this processor runs, slowest first.
inline std::vector<Target> supported_targets() {
  std::vector<Target> targets{Target::baseline};
#if MIEN_X86
  const Target fastest = x86::fastest_target();
  for (Target target : {Target::avx2, Target::avx512}) {
    if (target <= fastest) targets.push_back(target);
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
