// Tokens a second of a decoder that keeps its key-value cache inside the network. Each figure is the best of three.
//
//   generate MODEL THREADS PROMPT_TOKENS NEW_TOKENS
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <numeric>

#include "../examples/generate/decoder.h"
#include "core/error.h"
#include "graph/stopwatch.h"

namespace trefoil::benchmarks {
namespace {

Status measure_generation(const char* path, int threads, int prompt_tokens, int new_tokens) {
  if (threads < 1 || prompt_tokens < 1 || new_tokens < 1) return invalid("the numbers must be positive");
  TREFOIL_LET(context, Context::create_cpu({threads}));
  TREFOIL_LET(model, Model::load(path));
  Decoder decoder;
  TREFOIL_TRY(decoder.configure(context, model, prompt_tokens + new_tokens));
  std::vector<std::int64_t> prompt(prompt_tokens);
  std::iota(prompt.begin(), prompt.end(), 100);

  double prompt_ms = HUGE_VAL;
  double decode_ms = HUGE_VAL;
  for (int round = 0; round < 3; ++round) {
    TREFOIL_TRY(decoder.reset());
    const graph::Stopwatch reading;
    Result<std::int64_t> token = decoder.next_after(prompt);
    prompt_ms = std::min(prompt_ms, reading.elapsed_ms());
    const graph::Stopwatch decoding;
    for (int i = 0; i < new_tokens && token.ok(); ++i) token = decoder.next_after({*token});
    decode_ms = std::min(decode_ms, decoding.elapsed_ms());
    TREFOIL_TRY(token.status());
  }
  std::printf("prompt %.1f decode %.1f\n", 1000 * prompt_tokens / prompt_ms, 1000 * new_tokens / decode_ms);
  return {};
}

}  // namespace
}  // namespace trefoil::benchmarks

int main(int argc, char** argv) {
  const trefoil::Status status = argc == 5 ? trefoil::benchmarks::measure_generation(
                                                 argv[1], std::atoi(argv[2]), std::atoi(argv[3]), std::atoi(argv[4]))
                                           : trefoil::invalid("usage: generate MODEL THREADS PROMPT_TOKENS NEW_TOKENS");
  if (!status.ok()) std::fprintf(stderr, "%s\n", status.message());
  return status.ok() ? 0 : 1;
}
