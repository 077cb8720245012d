// The .mien file: named, typed, aligned arrays behind a checksum. docs/formats.md gives the layout.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "mien/core/error.hpp"
#include "mien/core/memory.hpp"

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "arrays are used as they lie in the file");

namespace mien {

inline constexpr uint32_t kFormatVersion = 1;

/// Four interleaved multiply-rotate hashes over 64-bit words. `size` is a multiple of 32.
inline uint64_t checksum(const uint8_t* bytes, size_t size) {
  const auto mix = [](uint64_t state, uint64_t word) {
    state = (state ^ word) * 0x9E3779B97F4A7C15;
    return state << 31 | state >> 33;
  };
  uint64_t states[4] = {1, 2, 3, 4};
  for (size_t at = 0; at < size; at += sizeof(states)) {
    uint64_t words[4];
    std::memcpy(words, bytes + at, sizeof(words));
    for (int i = 0; i < 4; ++i) states[i] = mix(states[i], words[i]);
  }
  return mix(mix(mix(mix(size, states[0]), states[1]), states[2]), states[3]);
}

/// An element type, spelled as NumPy does: 'i', 'u' or 'f', and a size in bytes.
struct ElementType {
  char kind;
  uint8_t size;

  template <class T>
  static constexpr ElementType of() {
    return {std::is_floating_point_v<T> ? 'f' : std::is_signed_v<T> ? 'i' : 'u', sizeof(T)};
  }
  bool operator==(ElementType other) const { return kind == other.kind && size == other.size; }
  bool valid() const {
    const bool integer = (kind == 'i' || kind == 'u') && (size == 1 || size == 2);
    return integer || ((kind == 'i' || kind == 'u' || kind == 'f') && (size == 4 || size == 8));
  }
};

struct NamedArray {
  std::string name;
  ElementType type;
  const void* data;
  size_t count;

  template <class Range>
  static NamedArray of(std::string name, const Range& values) {
    using T = std::decay_t<decltype(*values.data())>;
    return {std::move(name), ElementType::of<T>(), values.data(), values.size()};
  }
};

/// Immutable; copies share their bytes. At least one vector's width after any array is readable.
class Container {
 public:
  static Container pack(const std::vector<NamedArray>& arrays) {
    std::vector<Entry> entries(arrays.size());
    size_t size = sizeof(Header) + entries.size() * sizeof(Entry);
    for (size_t i = 0; i < arrays.size(); ++i) {
      const NamedArray& array = arrays[i];
      check_argument(array.name.size() < sizeof(Entry::name) && array.type.valid(), "cannot store '",
                     array.name, "'");
      array.name.copy(entries[i].name, array.name.size());
      entries[i].type = array.type;
      entries[i].offset = size;
      entries[i].count = array.count;
      size += round_up(array.count * array.type.size, kAlignment);
    }
    auto bytes = Buffer<uint8_t>::on_huge_pages(size);
    bytes.clear();
    for (size_t i = 0; i < arrays.size(); ++i) {
      std::memcpy(&bytes[sizeof(Header) + i * sizeof(Entry)], &entries[i], sizeof(Entry));
      const size_t length = arrays[i].count * arrays[i].type.size;
      if (length) std::memcpy(&bytes[entries[i].offset], arrays[i].data, length);
    }
    Header header{};
    kMagic.copy(header.magic, kMagic.size());
    header.version = kFormatVersion;
    header.arrays = static_cast<uint32_t>(arrays.size());
    header.size = size;
    header.checksum = checksum(bytes.data() + sizeof(Header), size - sizeof(Header));
    std::memcpy(bytes.data(), &header, sizeof(header));
    return Container(std::move(bytes), header);
  }

  static Container from_bytes(Span<const uint8_t> source) {
    Header header{};
    if (!source.empty()) std::memcpy(&header, source.data(), std::min(source.size(), sizeof(header)));
    check_header(header, source.size());
    auto bytes = Buffer<uint8_t>::on_huge_pages(source.size());
    std::memcpy(bytes.data(), source.data(), source.size());
    return verified(std::move(bytes), header);
  }

  static Container read(const std::filesystem::path& path) {
    std::error_code error;
    const size_t size = std::filesystem::file_size(path, error);
    check_model(!error, error.message());
    std::ifstream file(path, std::ios::binary);
    check_model(file.is_open(), "cannot be opened");
    Header header{};
    file.read(reinterpret_cast<char*>(&header), sizeof(header));
    check_header(header, size);
    auto bytes = Buffer<uint8_t>::on_huge_pages(size);
    file.seekg(0).read(reinterpret_cast<char*>(bytes.data()), static_cast<std::streamsize>(size));
    check_model(file.good(), "cannot be read to its end");
    return verified(std::move(bytes), header);
  }

  Span<const uint8_t> bytes() const { return *bytes_; }
  const std::vector<NamedArray>& arrays() const { return arrays_; }

  bool has(std::string_view name) const {
    return std::any_of(arrays_.begin(), arrays_.end(),
                       [&](const NamedArray& each) { return each.name == name; });
  }

  /// The named array as records of type Record, each made of whole elements of type T.
  template <class T, class Record = T>
  Span<const Record> get(std::string_view name) const {
    constexpr size_t width = sizeof(Record) / sizeof(T);
    for (const NamedArray& array : arrays_) {
      if (array.name != name) continue;
      check_model(array.type == ElementType::of<T>(), "array '", name, "' has the wrong element type");
      check_model(array.count % width == 0, "the length of array '", name, "' is no multiple of ", width);
      return {static_cast<const Record*>(array.data), array.count / width};
    }
    throw ModelError(message("array '", name, "' is missing"));
  }

  /// A float array, all of whose values are at most `limit` in magnitude.
  Span<const float> bounded(std::string_view name, float limit) const {
    const Span<const float> values = get<float>(name);
    uint32_t beyond = 0;
    for (float value : values) beyond |= !(std::fabs(value) <= limit);
    check_model(!beyond, "array '", name, "' holds a value that is not finite, or is beyond ", limit);
    return values;
  }

  double number(std::string_view name, double low, double high) const {
    const Span<const double> values = get<double>(name);
    check_model(values.size() == 1, "'", name, "' must be one number");
    check_model(values[0] >= low && values[0] <= high, name, " is ", values[0], ", expected ", low, " to ",
                high);
    return values[0];
  }

  int integer(std::string_view name, int low, int high) const {
    const double value = number(name, low, high);
    check_model(value == std::floor(value), name, " is ", value, ", expected a whole number");
    return static_cast<int>(value);
  }

  std::string_view text(std::string_view name) const {
    const Span<const char> characters = get<uint8_t, char>(name);
    return {characters.data(), characters.size()};
  }

  void check_kind(std::string_view kind) const {
    check_model(text("kind") == kind, "it holds a ", text("kind").substr(0, 60), ", expected a ", kind);
  }

 private:
  static constexpr std::string_view kMagic{"\x89MIEN\r\n\x1a", 8};
  static constexpr size_t kAlignment = 64;

  struct Header {
    char magic[8];
    uint32_t version, arrays;
    uint64_t size, checksum, reserved[4];
  };
  struct Entry {
    char name[46];
    ElementType type;
    uint64_t offset, count;
  };
  static_assert(sizeof(Header) == kAlignment && sizeof(Entry) == kAlignment);

  static void check_header(const Header& header, size_t size) {
    check_model(size >= sizeof(Header), "truncated: ", size, " bytes are less than a header");
    check_model(std::string_view(header.magic, 8) == kMagic, "not a .mien file");
    check_model(header.version == kFormatVersion, "format version ", header.version,
                " is unknown; this release reads ", kFormatVersion);
    check_model(header.size == size, size < header.size ? "truncated: " : "too long: ", size,
                " bytes, expected ", header.size);
    const bool reserved = header.reserved[0] | header.reserved[1] | header.reserved[2] | header.reserved[3];
    check_model(size % kAlignment == 0 && header.arrays < size / sizeof(Entry) && !reserved,
                "the header is damaged");
  }

  static bool has_plain_name(const Entry& entry) {
    const auto is_plain = [](char letter) { return letter == 0 || (letter >= ' ' && letter <= '~'); };
    return entry.name[sizeof(entry.name) - 1] == 0 &&
           std::all_of(std::begin(entry.name), std::end(entry.name), is_plain);
  }

  static Container verified(Buffer<uint8_t> bytes, const Header& header) {
    check_model(checksum(bytes.data() + sizeof(Header), bytes.size() - sizeof(Header)) == header.checksum,
                "damaged: the checksum does not match");
    return Container(std::move(bytes), header);
  }

  Container(Buffer<uint8_t> bytes, const Header& header)
      : bytes_(std::make_shared<const Buffer<uint8_t>>(std::move(bytes))) {
    // Arrays may not overlap, because overlapping ones could add up to far more than the file when copied.
    size_t free_from = sizeof(Header) + header.arrays * sizeof(Entry);
    std::set<std::string> names;
    for (size_t i = 0; i < header.arrays; ++i) {
      Entry entry;
      std::memcpy(&entry, bytes_->data() + sizeof(Header) + i * sizeof(Entry), sizeof(Entry));
      check_model(has_plain_name(entry) && entry.type.valid() && entry.offset >= free_from &&
                      entry.offset % kAlignment == 0 && entry.offset <= header.size &&
                      entry.count <= (header.size - entry.offset) / entry.type.size,
                  "entry ", i, " of the array table is damaged");
      // With two arrays of one name, one reader could check the first and another use the last.
      check_model(names.insert(entry.name).second, "two arrays are named '", entry.name, "'");
      free_from = entry.offset + entry.count * entry.type.size;
      arrays_.push_back({entry.name, entry.type, bytes_->data() + entry.offset, entry.count});
    }
  }

  std::shared_ptr<const Buffer<uint8_t>> bytes_;
  std::vector<NamedArray> arrays_;
};

/// Reads a .mien file as the given kind of model. A ModelError names the path.
template <class Model>
Model load_model(const std::filesystem::path& path) {
  try {
    return Model(Container::read(path));
  } catch (const ModelError& error) {
    throw ModelError(message(path.string(), ": ", error.what()));
  }
}

}  // namespace mien
