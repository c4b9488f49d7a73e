#include "graph/contents.h"

#include <atomic>

#include "graph/signature.h"

namespace trefoil::graph {

Contents::Contents(Read read, Identify identify, ReadPart read_part) {
  static std::atomic<std::uint64_t> count{0};
  auto source = std::make_shared<Source>();
  source->read = std::move(read);
  source->identify = std::move(identify);
  source->read_part = std::move(read_part);
  source->serial_number = ++count;
  source_ = std::move(source);
}

void Contents::identify(std::string& key) const {
  if (source_->identify) return source_->identify(key);
  key += 'n';
  sign(key, source_->serial_number);
}

Contents contents_in(const Memory& memory) {
  const Contents::Read read = [memory]() -> Result<Memory> { return memory; };
  // Each import makes biases and other short constants anew, so those are known by their bytes.
  constexpr std::size_t kShortBytes = 32 << 10;
  if (memory.bytes > kShortBytes) return {read, nullptr};
  return {read, [memory](std::string& key) {
            key += 'b';
            sign(key, memory.bytes);
            if (memory.bytes > 0) key.append(memory.address().as<char>(), memory.bytes);
          }};
}

}  // namespace trefoil::graph
