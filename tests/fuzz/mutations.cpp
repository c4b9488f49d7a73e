// Changing bytes at random mostly breaks a file's framing. Half the time, these keep it and change what it says.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <random>

#include "formats/onnx/onnx.h"
#include "formats/onnx/wire.h"

namespace trefoil::test {
namespace {

using Random = std::minstd_rand;

std::int64_t awkward_integer(Random& random) {
  constexpr std::int64_t kLarge[] = {255,     256,     32768,     65536,           1 << 24,
                                     1 << 28, 1 << 30, INT32_MAX, INT32_MAX + 1LL, INT64_MAX};
  if (random() % 2 == 0) return static_cast<std::int64_t>(random() % 13) - 3;
  const std::int64_t large = kLarge[random() % std::size(kLarge)];
  return random() % 3 == 0 ? -large - 1 : large;
}

// Prefers a word that holds a small number, as extents, axes and options do.
void change_a_word(std::string& bytes, Random& random) {
  constexpr float kReals[] = {-1, 1e-44F, 1e-20F, 1e-9F, 0.5F, 1e9F, 3e38F, HUGE_VALF, -HUGE_VALF, NAN};
  if (bytes.size() < 4) return;
  const bool is_real = random() % 4 == 0;
  char* word = nullptr;
  for (int attempt = 0; attempt < 20; ++attempt) {
    word = &bytes[random() % (bytes.size() / 4) * 4];
    std::int32_t value = 0;
    std::memcpy(&value, word, sizeof value);
    if (is_real ? value >> 27 == 7 : value > -8 && value < 64) break;
  }
  const std::int64_t integer = awkward_integer(random);
  const bool is_long = word + 8 <= bytes.data() + bytes.size() && random() % 4 == 0;
  if (is_real) {
    std::memcpy(word, &kReals[random() % std::size(kReals)], sizeof(float));
  } else {
    std::memcpy(word, &integer, is_long ? 8 : 4);
  }
}

struct Field {
  std::uint64_t key;
  std::int64_t integer;
  std::string contents;

  bool is_integer() const { return (key & 7) == 0; }
  bool is_counted() const { return (key & 7) == 2; }
};

void append_varint(std::string& bytes, std::uint64_t value) {
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  bytes += static_cast<char>(value);
}

void change_a_field(std::string& encoded, int depth, Random& random) {
  const char* fault = nullptr;
  std::vector<Field> fields;
  for (onnx::Message message(encoded, fault); message.next();) {
    fields.push_back({message.key(), message.integer(), std::string(message.text())});
  }
  if (fault != nullptr || fields.empty() || depth > 16) return change_a_word(encoded, random);

  // Nearly all of a model is its graph.
  const auto is_graph = [](const Field& field) { return field.key == onnx::bytes(7); };
  auto chosen = std::find_if(fields.begin(), fields.end(), is_graph);
  if (depth > 0 || chosen == fields.end() || random() % 16 == 0) chosen = fields.begin() + random() % fields.size();
  if (depth > 0 && random() % 12 == 0) {
    fields.erase(chosen);
  } else if (depth > 0 && random() % 12 == 0) {
    fields.insert(chosen, Field(*chosen));
  } else if (chosen->is_integer()) {
    chosen->integer = awkward_integer(random);
  } else if (depth == 2 && chosen->key == onnx::bytes(4)) {
    static const std::vector<std::string> kOperators = onnx::operator_names();
    chosen->contents = kOperators[random() % kOperators.size()];
  } else if (chosen->is_counted()) {
    change_a_field(chosen->contents, depth + 1, random);
  } else {
    change_a_word(chosen->contents, random);
  }

  encoded.clear();
  for (const Field& field : fields) {
    append_varint(encoded, field.key);
    if (field.is_integer() || field.is_counted()) {
      append_varint(encoded, field.is_integer() ? field.integer : field.contents.size());
    }
    if (!field.is_integer()) encoded += field.contents;
  }
}

}  // namespace
}  // namespace trefoil::test

extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t room);

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t room, unsigned seed) {
  using namespace trefoil::test;
  Random random(seed);
  std::string file(data, data + size);
  const bool is_tflite = file.find("TFL3") == 4;
  if (random() % 2 == 0 || (!is_tflite && file.find('\x08') != 0)) return LLVMFuzzerMutate(data, size, room);
  if (is_tflite) {
    change_a_word(file, random);
  } else {
    change_a_field(file, 0, random);
  }
  return file.copy(reinterpret_cast<char*>(data), room);
}
