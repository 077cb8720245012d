#include "check.hpp"
#include "mien/core/container.hpp"
#include "mien/core/threads.hpp"
#include "mutate.hpp"

namespace mien::test {
namespace {

const std::vector<int16_t> kShorts{1, -2, 3};

std::vector<uint8_t> sample_file() {
  const std::vector<double> number{2.5};
  const Container container =
      Container::pack({NamedArray::of("shorts", kShorts), NamedArray::of("number", number)});
  return {container.bytes().begin(), container.bytes().end()};
}

bool is_refused(const std::vector<uint8_t>& bytes, const std::string& cause = "") {
  return throws<ModelError>(cause, [&] { Container::from_bytes(bytes); });
}

TEST(a_container_returns_its_arrays_aligned) {
  const Container container = Container::from_bytes(sample_file());
  const auto shorts = container.get<int16_t>("shorts");
  CHECK(std::vector<int16_t>(shorts.begin(), shorts.end()) == kShorts);
  CHECK(reinterpret_cast<uintptr_t>(shorts.data()) % 64 == 0);
  CHECK(container.number("number", 0, 3) == 2.5);
  CHECK(throws<ModelError>("expected 0 to 2", [&] { container.number("number", 0, 2); }));
  CHECK(throws<ModelError>("whole number", [&] { container.integer("number", 0, 3); }));
  CHECK(throws<ModelError>("wrong element type", [&] { container.get<float>("shorts"); }));
  CHECK(throws<ModelError>("no multiple of 2", [&] { container.get<int16_t, int32_t>("shorts"); }));
  CHECK(throws<ModelError>("'absent' is missing", [&] { container.get<float>("absent"); }));
}

TEST(every_other_length_is_refused) {
  auto bytes = sample_file();
  for (size_t size = 0; size < bytes.size(); ++size)
    CHECK_FOR(is_refused({bytes.data(), bytes.data() + size}, "truncated"), size);
  bytes.push_back(0);
  CHECK(is_refused(bytes, "too long"));
}

TEST(every_flipped_bit_is_refused) {
  const auto intact = sample_file();
  for (size_t bit = 0; bit < 8 * intact.size(); ++bit) {
    auto bytes = intact;
    bytes[bit / 8] ^= 1 << bit % 8;
    // The checksum leaves out the header, so a lower count of arrays shows when one is asked for.
    CHECK_FOR(throws<ModelError>("", [&] { Container::from_bytes(bytes).get<double>("number"); }), bit);
  }
}

TEST(a_bad_table_is_refused_despite_a_right_checksum) {
  constexpr size_t kHeader = 64;
  // The name's ends, the type's kind and size, and the low and high bytes of the offset and the count.
  for (size_t field : {0, 45, 46, 47, 48, 55, 56, 63}) {
    auto bytes = sample_file();
    bytes[kHeader + field] = 255;
    reseal(bytes);
    CHECK_FOR(is_refused(bytes, "entry 0"), field);
  }
}

TEST(arrays_may_share_neither_bytes_nor_a_name) {
  constexpr size_t kFirstEntry = 64, kSecondEntry = 128, kName = 0, kOffset = 48;
  for (size_t field : {kName, kOffset}) {
    auto bytes = sample_file();
    std::memcpy(&bytes[kSecondEntry + field], &bytes[kFirstEntry + field], 8);
    reseal(bytes);
    CHECK_FOR(is_refused(bytes, field == kName ? "two arrays are named 'shorts'" : "entry 1"), field);
  }
}

TEST(loading_names_the_path) {
  CHECK(throws<ModelError>("absent.mien: ", [] { load_model<Container>("absent.mien"); }));
}

TEST(each_task_runs_once) {
  for (int threads : {1, 3, 50}) {
    std::vector<int> runs(40);
    parallel_for(runs.size(), threads, [&](size_t task) { ++runs[task]; });
    CHECK_FOR(runs == std::vector<int>(40, 1), threads);
  }
}

TEST(an_error_in_a_task_reaches_the_caller) {
  const auto task = [](size_t index) { check_argument(index != 17, "task ", index); };
  CHECK(throws<std::invalid_argument>("task 17", [&] { parallel_for(40, 3, task); }));
}

}  // namespace
}  // namespace mien::test
