// Seeded damage to the bytes of a file, or to the arrays of a container.
#pragma once

#include <limits>

#include "mien/core/container.hpp"
#include "random.hpp"

namespace mien::test {

using Bytes = std::vector<uint8_t>;

inline Bytes bytes_of(const Container& container) {
  return {container.bytes().begin(), container.bytes().end()};
}

template <class T>
T one_of(Random& random, std::initializer_list<T> choices) {
  return choices.begin()[random.bits() % choices.size()];
}

/// A value at or next to some limit.
template <class T>
T awkward(Random& random) {
  using Limits = std::numeric_limits<T>;
  if constexpr (std::is_floating_point_v<T>) {
    return one_of<T>(random, {1, 1, -1}) *
           one_of<T>(random, {0, 0.5, 1, 2, 3, 64, 128, 256, 1e6, 1e20, 1e-20, Limits::denorm_min(),
                              Limits::max(), Limits::infinity(), Limits::quiet_NaN()});
  } else {
    const uint64_t power = uint64_t{1} << random.between(0, 8 * sizeof(T) - 1);
    return static_cast<T>(random.between(0, 1) ? random.between(-2, 24) : power - random.between(0, 1));
  }
}

/// Flips a bit, overwrites a byte, or removes, repeats or cuts off a run.
inline void mutate_bytes(Random& random, Bytes& bytes) {
  if (bytes.empty()) return;
  // Headers and tables come first, so half of the changes go near the start.
  const size_t at = random.bits() % std::min(bytes.size(), one_of<size_t>(random, {1024, SIZE_MAX}));
  const auto from = bytes.begin() + at,
             to = from + std::min<size_t>(random.between(1, 64), bytes.size() - at);
  switch (random.between(0, 11)) {
    case 0:
      bytes.erase(from, to);
      break;
    case 1: {
      const Bytes run(from, to);
      bytes.insert(from, run.begin(), run.end());
      break;
    }
    case 2:
      bytes.resize(at);
      break;
    default:
      *from = random.between(0, 1) ? awkward<uint8_t>(random) : *from ^ 1 << random.between(0, 7);
  }
}

/// Makes a .mien header's size and checksum fit the bytes, so that damage reaches the checks behind them.
inline void reseal(Bytes& bytes) {
  constexpr size_t kHeader = 64, kSizeAndChecksum = 16;
  bytes.resize(round_up(std::max(bytes.size(), kHeader), kHeader));
  const uint64_t fields[] = {bytes.size(), checksum(bytes.data() + kHeader, bytes.size() - kHeader)};
  std::memcpy(&bytes[kSizeAndChecksum], fields, sizeof(fields));
}

/// Overwrites one element, or all of them.
template <class T>
void overwrite_elements(Random& random, Bytes& bytes) {
  const size_t count = bytes.size() / sizeof(T);
  if (!count) return;
  const bool all = random.between(0, 3) == 0;
  const size_t first = all ? 0 : random.bits() % count;
  const T values[] = {awkward<T>(random), awkward<T>(random)};
  for (size_t i = first; i < (all ? count : first + 1); ++i)
    std::memcpy(&bytes[i * sizeof(T)], &values[random.between(0, 1)], sizeof(T));
}

inline void overwrite_elements(Random& random, ElementType type, Bytes& bytes) {
  const bool real = type.kind == 'f';
  if (type.size == 1) return overwrite_elements<uint8_t>(random, bytes);
  if (type.size == 2) return overwrite_elements<int16_t>(random, bytes);
  if (type.size == 4)
    return real ? overwrite_elements<float>(random, bytes) : overwrite_elements<int32_t>(random, bytes);
  return real ? overwrite_elements<double>(random, bytes) : overwrite_elements<int64_t>(random, bytes);
}

/// Returns a sound container in which one array is missing, or has other values or another length or type.
inline Container mutate_array(Random& random, const Container& container) {
  std::vector<NamedArray> arrays = container.arrays();
  const auto chosen = arrays.begin() + random.bits() % arrays.size();
  const auto* data = static_cast<const uint8_t*>(chosen->data);
  Bytes bytes(data, data + chosen->count * chosen->type.size);
  switch (random.between(0, 15)) {
    case 0:
      arrays.erase(chosen);
      return Container::pack(arrays);
    case 1:
      chosen->type = arrays[random.bits() % arrays.size()].type;
      break;
    case 2:
      bytes.resize(one_of<size_t>(random, {0, bytes.size() / 2, bytes.size() * 2, bytes.size() + 8}));
      break;
    default:
      overwrite_elements(random, chosen->type, bytes);
  }
  chosen->data = bytes.data();
  chosen->count = bytes.size() / chosen->type.size;
  return Container::pack(arrays);
}

}  // namespace mien::test
