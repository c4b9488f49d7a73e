#include "graph/contents.h"

#include <atomic>

#include "graph/signature.h"

namespace trefoil::graph {

Contents::Contents(Read read, Identify identify) {
  static std::atomic<std::uint64_t> count{0};
  source_ = std::make_shared<const Source>(Source{std::move(read), std::move(identify), ++count});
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
